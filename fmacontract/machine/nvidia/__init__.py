"""NVIDIA's PTX and SASS."""
