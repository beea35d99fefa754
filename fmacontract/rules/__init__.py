"""The rule language: one text drives both the matcher and the prover."""
