"""Trying every input, compiled."""
