normalise:
	v_rsq_f32_e32 v1, v0
	s_cbranch_scc1 .Lscale
	global_store_b32 v[4:5], v0, off
.Lscale:
	v_dual_mul_f32 v2, v1, v2 :: v_dual_mov_b32 v3, 0
	s_setpc_b64 s[30:31]
