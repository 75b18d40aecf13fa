"""What the runner knows of GPU libraries other than PyTorch and Triton. It never imports one."""
