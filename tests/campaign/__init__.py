"""The soundness campaign: `python -m tests.campaign`."""
