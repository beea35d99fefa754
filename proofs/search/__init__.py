"""The search for an input that shows a fault, and its replay."""
