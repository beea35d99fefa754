"""Reads finished code: object files, libraries, programs and assembly text."""
