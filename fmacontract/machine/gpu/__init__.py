"""What the lifters of NVIDIA's and AMD's kernels share."""
