"""onlinetrace."""
