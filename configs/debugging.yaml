# A job that crashes or hangs: keep every event from the start, and speak up early.

full: true
budget: 2GB
hang_after: 10s

site:
  memory_per_rank: 64MB   # a longer memory of the last moments
