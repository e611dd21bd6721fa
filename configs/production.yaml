# A long job that has queued for days: nothing may stop it, and the shared file system is spared.

on_error: continue
budget: 1GB
report_every: 5min
hang_after: 10min         # longer than a checkpoint takes to write

site:
  memory_per_host: 1GB    # with many ranks on a host, each gets smaller buffers
  # cores: 0,64           # the cores that your site leaves to the system

# network:
#   interface: ib0
