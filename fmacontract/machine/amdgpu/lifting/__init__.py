"""AMDGPU functions and kernels, lifted into the typed program."""
