budget: 120000B
folder_budget: 250000B
overhead: 10%
sampling: auto
pcontrol_marks: true
cuda: false
nccl: false
tags:
  project: example
output: /tmp/example/run
interval: null
on_error: stop
full: false
signature: null
report_every: null
hang_after: 30.0s
counters:
- instructions
- cycles
- cache-misses
analyses: []
clustering:
  algorithm: grid
  metrics: []
  min_burst: 2e-05s
stability:
  tolerance: 0.05
  coverage: 0.85
  in_a_row: 3
site:
  cores: null
  memory_per_host: null
  memory_per_rank: 16000000B
network:
  fan_out: 32
  interface: null
  timeout: 5.0s
