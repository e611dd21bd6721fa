"""Reading a rank's shared memory."""
