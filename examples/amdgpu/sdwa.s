v_add_f32 v1, -|v2|, v3 clamp dst_sel:BYTE_1 dst_unused:UNUSED_SEXT src0_sel:WORD_1 src1_sel:BYTE_2
v_mul_f16_sdwa v0, v1, v1 src1_sel:WORD_1
v_madak_f32 v0, v1, v2, 3.0
v_mad_mix_f32 v0, v1, -v2, v3 op_sel_hi:[1,1,0]
