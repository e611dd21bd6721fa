# Every setting, at its default. Copy the lines that you want to change.
#   mpirun -n 64 onlinetrace-run --config defaults.yaml ./app
# docs/configuration.md explains them.

budget: 100MB             # the most that trace/ may take, over all hosts
folder_budget:            # the most that the whole run folder may take; empty means that only trace/ is limited
overhead: 0.2%            # the most of the run's time that tracing may take beyond 0.4 s, or unlimited
sampling: auto            # or off, or a rate such as 97Hz
pcontrol_marks: false     # true reads MPI_Pcontrol(1, "name") and (-1, "name") as a mark
cuda: false               # true follows CUDA's kernels and copies; it has not yet run on a GPU
nccl: false               # true follows NCCL's collectives; nor has this
tags:                     # labels for the job, each on a line such as `  project: climate`
output:                   # the run folder; empty means onlinetrace-PROGRAM-DATE-TIME
interval: auto            # how often to analyse, or a time such as 5s
on_error: stop            # or continue: run untraced after a mistake in the set-up
full: false               # true keeps every event until the budget is spent
signature:                # a finished run's folder, from which to predict this run's time
report_every: auto        # every window, or no more often than a time such as 5min
hang_after: auto          # by the job's own pace, or a time such as 10min
on_hang: report           # or end
counters: [instructions, cycles, cache-misses]
analyses: []              # your own, each FILE.py:Class or module:Class

clustering:
  algorithm: grid         # or dbscan, hdbscan
  metrics: []             # empty means instructions and IPC, or duration without counters
  min_burst: 20us         # shorter bursts are counted, but not clustered

stability:
  tolerance: 5%           # by how much two clusters may miss each other and still match
  coverage: 85%           # the share of compute time that matched clusters must hold
  in_a_row: 3             # equivalent snapshots that make a stable stage

site:
  cores:                  # for our processes, such as 0,64; empty means any of the job's
  memory_per_host:        # for the ranks' buffers and the agent; empty means no limit
  memory_per_rank: auto   # 16MB, and less where a host has over 32 ranks

network:
  fan_out: 32             # children of the front-end, and of each relay
  interface:              # such as ib0; empty means whichever works
  timeout: 5s             # how long a window waits for a slow host
