"""Splits chosen fused instructions of a finished program into a multiply and an add."""
