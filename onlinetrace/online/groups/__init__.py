"""Groups: the programs of a job, and the roles within one."""
