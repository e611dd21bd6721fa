# Every job of a site: each leaves under 100 kB, and nothing may stop it. docs/site.md has a recipe for Slurm.

on_error: continue
folder_budget: 100kB      # no page; `onlinetrace report DIR --html FILE` makes one
budget: 40kB              # the trace's part of it: a few iterations of a few ranks
report_every: 5min        # spares the shared file system
hang_after: 10min         # longer than a checkpoint takes to write

site:
  memory_per_rank: 8MB
