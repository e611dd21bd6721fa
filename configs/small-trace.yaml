# A trace small enough to mail, from a job of a few ranks that runs for a minute or so.

budget: 200kB
interval: 1s

stability:
  in_a_row: 2             # keep a region sooner
