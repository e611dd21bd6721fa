"""Load: each rank's useful time and traffic, summed over the run and over each stage."""
