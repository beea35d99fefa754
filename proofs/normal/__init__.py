"""The normal form: proofs by making two graphs the same."""
