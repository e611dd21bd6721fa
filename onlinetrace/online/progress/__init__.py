"""Progress: when the job had made how many calls, and what it does every so many iterations."""
