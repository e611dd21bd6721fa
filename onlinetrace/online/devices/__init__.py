"""Devices: their kernels and copies, and the collectives outside MPI."""
