"""Fills the cache of Triton in processes without a GPU, for the runner that times."""
