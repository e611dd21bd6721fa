"""One run's answers, as pure functions on arrays: efficiency, waiting, critical path, phases and prediction."""
