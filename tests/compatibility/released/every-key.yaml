# Every key of the release, each at a value that is not its default.
budget: 2MiB
output: /runs/new
interval: 5s
on_error: continue
full: true
signature: /runs/base
report_every: 2min
hang_after: 1h
counters: [instructions, cycles, page-faults, r01c2]
analyses: ["/code/sizes.py:Sizes", "package.module:Class"]
clustering: {algorithm: hdbscan, metrics: [duration, ipc, page-faults], min_burst: 1ms}
stability: {tolerance: 10%, coverage: 0.7, in_a_row: 5}
site: {cores: "0,126-127", memory_per_host: 1GB, memory_per_rank: 4MB}
network: {fan_out: 8, interface: ib0, timeout: 500ms}
