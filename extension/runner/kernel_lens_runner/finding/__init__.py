"""Launches for kernels that have no annotation."""
