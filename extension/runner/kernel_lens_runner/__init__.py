"""Runs Triton kernels and PyTorch calls for Kernel Lens, in the interpreter of the user."""
