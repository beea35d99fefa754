"""The typed program that every front end and lifter produces, and its execution."""
