"""Stops fusion on chosen source lines: by a patch in C and C++, and by advice elsewhere."""
