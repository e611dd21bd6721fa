"""What runs while the job does: the hosts' leaves, their merges, and the controller."""
