"""A call on the GPU: its inputs, outputs, samples and profile."""
