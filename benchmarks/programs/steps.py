"""Training steps of a small network. The arguments are their number, and `profiler` to run under PyTorch's."""

import contextlib
import gc
import json
import statistics
import sys
import time
from itertools import pairwise

import torch
import torch.distributed as dist
import torch.distributed.nn  # before there is a group for it to hold on to
from torch import nn
from torch.utils.data import DataLoader

steps, tool = int(sys.argv[1]), sys.argv[2]
dist.init_process_group("gloo")
layers = [layer for _ in range(8) for layer in (nn.Linear(64, 64), nn.LayerNorm(64), nn.GELU())]
model = nn.parallel.DistributedDataParallel(nn.Sequential(*layers))
optimiser = torch.optim.AdamW(model.parameters())
loader = DataLoader([torch.randn(32, 64)] * steps, batch_size=None)

times = [time.perf_counter()]
with torch.profiler.profile() if tool == "profiler" else contextlib.nullcontext() as profile:
    for batch in loader:
        optimiser.zero_grad()
        model(batch).square().mean().backward()
        optimiser.step()
        times.append(time.perf_counter())
if profile:
    profile.export_chrome_trace(f"{dist.get_rank()}.json")
if dist.get_rank() == 0:
    lengths = [end - start for start, end in pairwise(times[1:])]
    whole = (time.perf_counter() - times[0]) / steps
    print(
        json.dumps({"median": statistics.median(lengths), "mean": statistics.mean(lengths), "whole": whole})
    )
del model
gc.collect()
dist.destroy_process_group()
