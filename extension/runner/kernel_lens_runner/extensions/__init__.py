"""CUDA code that Python builds or loads: PyTorch's extensions, and kernels in strings."""
