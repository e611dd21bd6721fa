"""DistributedDataParallel with known answers, which each rank writes to RANK.json. The argument is a scenario."""

import gc
import json
import os
import signal
import sys
import time
import weakref
from datetime import timedelta
from functools import partial
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.nn  # before there is a group for it to hold on to
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook
from torch.utils.data import DataLoader, Dataset

STEPS, DELAY = 30, 0.05
scenario = sys.argv[1]
rank = int(
    next(
        os.environ[name]
        for name in ("RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID")
        if name in os.environ
    )
)
restarts = int(os.environ.get("TORCHELASTIC_RESTART_COUNT", 0))
known = {"buckets": 0, "losses": [], "backward": 0, "loading": 0}


class Batches(Dataset):
    def __len__(self):
        return STEPS

    def __getitem__(self, index):
        start = time.perf_counter()
        time.sleep(DELAY * (rank == 1 and scenario == "input"))
        batch = torch.full((4, 512), index / STEPS + rank)
        known["loading"] += time.perf_counter() - start  # lost if this is a worker's process
        return batch


class Slow(nn.Module):
    def forward(self, features):
        end = time.perf_counter() + DELAY * (rank == 0 and scenario == "forward")
        while time.perf_counter() < end:
            pass
        return features


def counting_hook(state, bucket):
    known["buckets"] += 1
    return allreduce_hook(state, bucket)


def learn(model, batch):
    loss = model(batch).square().mean()
    known["backward"] -= time.perf_counter()
    loss.backward()  # waits
    known["backward"] += time.perf_counter()
    known["losses"].append(loss.item())


def train():
    torch.manual_seed(0)
    model = nn.parallel.DistributedDataParallel(
        nn.Sequential(nn.Linear(512, 512), Slow(), nn.Linear(512, 512))
    )
    if scenario == "hook":
        model.register_comm_hook(None, counting_hook)
    known["parameters"] = sum(each.numel() for each in model.parameters())
    optimiser = torch.optim.SGD(model.parameters(), lr=1e-3)
    loader = DataLoader(Batches(), batch_size=None, num_workers=int(scenario == "hook"))
    for step, batch in enumerate(loader):  # loads
        with torch.profiler.record_function("my range"):
            optimiser.zero_grad()
        if scenario == "forward":  # as Lightning does
            optimiser.step(partial(learn, model, batch))
        else:
            learn(model, batch)
            optimiser.step()
        if scenario == "restart" and (rank, step, restarts) == (1, 10, 0):
            os.kill(os.getpid(), signal.SIGKILL)
        if scenario == "hang" and (rank, step) == (1, 10):
            dist.recv(torch.zeros(1), 0)  # stuck


def every_operation():
    """Each with 400 bytes of this rank's."""
    one, two = torch.ones(100), [torch.ones(100), torch.ones(100)]
    dist.reduce(one, 0)
    dist.gather(one, two if rank == 0 else None, 0)
    dist.scatter(one, two if rank == 0 else None, 0)
    dist.reduce_scatter(one, two)
    dist.all_to_all_single(torch.ones(100), one)
    (dist.recv if rank else dist.send)(one, 1 - rank)
    lonely = dist.new_group([0, 1], timeout=timedelta(seconds=1))
    dist.barrier(lonely)
    if rank == 0:
        try:
            dist.all_reduce(one, group=lonely)
        except RuntimeError as error:
            known["errors"] = [type(error).__name__, "Timed out" in str(error)]
    try:
        dist.broadcast(one, 7)
    except (RuntimeError, ValueError) as error:
        known["mistake"] = [type(error).__name__, str(error)]
    dist.barrier()


if scenario == "mpi":
    from mpi4py import MPI

    MPI.COMM_WORLD.Barrier()
torch.set_num_threads(1)
dist.init_process_group("gloo", f"file://{Path.cwd()}/store-{restarts}", rank=rank, world_size=2)
train()
if scenario == "hook":
    every_operation()
group = weakref.ref(dist.group.WORLD)
gc.collect()
dist.destroy_process_group()
assert group() is None, "gloo's workers are still there, and may abort the process as Python exits"
Path(f"{rank}.json").write_text(json.dumps(known))
