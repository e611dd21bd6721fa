"""The sections that `compare`, `scaling` and `variability` show, in the terminal and on a page."""
