"""SASS, the machine code in a cubin. NVIDIA publishes no meanings for it."""
