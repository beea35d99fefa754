; x*x - 1, rounded twice and rounded once
v_mad_f32 v1, v0, v0, -1.0
v_fma_f32 v2, v0, v0, -1.0
v_sqrt_f32 v3, v2
