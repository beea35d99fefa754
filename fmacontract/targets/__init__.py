"""The table of CPUs."""
