"""Trains a small network with DistributedDataParallel. Rank 1 loads its data slowly.

torchrun --nproc-per-node 2 --no-python onlinetrace-run python examples/train.py
"""

import argparse
import gc
import time

import torch
import torch.distributed as dist
import torch.distributed.nn  # before there is a group for it to hold on to
from torch import nn
from torch.utils.data import DataLoader, Dataset

BATCH, WIDTH = 64, 512


class Batches(Dataset):
    def __init__(self, count: int, delay: float) -> None:
        self.count, self.delay = count, delay

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> tuple[torch.Tensor, torch.Tensor]:
        time.sleep(self.delay)  # as a slow disk would
        features = torch.randn(BATCH, WIDTH)
        return features, features[:, :1].sin()


def train(steps: int, delay: float) -> None:
    rank = dist.get_rank()
    torch.manual_seed(rank)
    layers = [layer for _ in range(4) for layer in (nn.Linear(WIDTH, WIDTH), nn.ReLU())]
    model = nn.parallel.DistributedDataParallel(nn.Sequential(*layers, nn.Linear(WIDTH, 1)))
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01)
    loader = DataLoader(Batches(steps, delay * (rank == 1)), batch_size=None)

    began = time.perf_counter()
    for features, wanted in loader:
        optimiser.zero_grad()
        loss = nn.functional.mse_loss(model(features), wanted)
        loss.backward()
        optimiser.step()
    if rank == 0:
        print(f"loss {loss.item():.6f} after {steps} steps in {time.perf_counter() - began:.3f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--delay", type=float, default=0.02, help="seconds that rank 1 takes to load a batch")
    options = parser.parse_args()

    dist.init_process_group("gloo")
    train(options.steps, options.delay)
    gc.collect()  # the model goes first, or gloo's workers outlive the group and may abort Python's exit
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
