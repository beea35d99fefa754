"""AMDGPU: the instruction table, encodings, meanings, pipeline hazards and the lifter."""
