"""The pipeline hazard of reading a transcendental result too soon."""
