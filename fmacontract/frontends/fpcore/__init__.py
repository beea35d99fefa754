"""FPCore, the language of FPBench."""
