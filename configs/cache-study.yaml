# Tell bursts apart by how they use the cache. This needs hardware counters; `onlinetrace doctor` checks.

counters: [instructions, cycles, cache-misses, L1-dcache-load-misses]

clustering:
  algorithm: hdbscan      # for clusters of very different density
  metrics: [instructions, cache-misses]
  min_burst: 100us        # reading counters costs a system call at each end of a burst
