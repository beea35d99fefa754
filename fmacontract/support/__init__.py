"""Errors, files and workers: what every layer may use."""
