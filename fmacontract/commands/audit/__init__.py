"""Finds the sites where fusing can do harm, and an input that shows it."""
