recorder: [sites_full, edges_full, channels_full, requests_full, communicators_full, threads_full, no_counters,
  some_counters, openmp, gpu, paused, foreign_communicator, unfinished_call]
report: [analysis_failed, budget_spent, capture_failed, disturbed, dropped_bursts, dropped_events,
  dropped_messages, fewer_ranks, hang, internal, interrupted, metrics_unavailable, missing_ranks, no_region,
  not_replayed, not_stable, outliers_lost, part_of_iteration, refused_peers, region_error, relaxed_stability,
  shared_core, signature, slow_host, speed_changed, stale, stall, too_many_clusters, too_many_stages,
  unclustered, unpaired, unreachable, write_failed]
commands: [kind_in_doubt, no_fit, no_interval, no_model, poor_fit, programs_differ, repeated, single_run,
  superlinear, unfinished, work_differs]
