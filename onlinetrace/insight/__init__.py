"""One run's answers, as pure functions on arrays: efficiency, waiting, phases and prediction."""
