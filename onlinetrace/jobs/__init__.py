"""Many runs at once: which lost the most core-hours, and why."""
