"""`amdgpu`: assembling, running, describing and legalizing AMDGPU code, and its pipeline hazards."""
