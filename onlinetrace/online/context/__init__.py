"""What else the hosts were doing while the job ran."""
