"""PTX, the virtual instruction set that compilers write for NVIDIA's GPUs."""
