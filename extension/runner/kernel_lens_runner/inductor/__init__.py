"""The kernels of `torch.compile`: the files that Inductor generates, and the launches that it makes."""
