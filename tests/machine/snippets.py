"""Every form of instruction that the AArch64 and RISC-V lifters model. `<a|b>` stands for each of its choices.

Within one snippet, groups with the same number of choices vary together where they are written `<=a|b>`.
"""

import re
from itertools import product

_CONDITIONS = "<eq|ne|hs|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le>"
_ARRANGEMENT = "<=8h|2s|4s|2d>"
_TAKEN = "1f; mov x1, #7; 1:"

AARCH64 = rf"""
<add|sub|and|orr|eor|bic|orn|eon|mul|mneg|udiv|sdiv|lsl|lsr|asr|ror> <=x|w>1, <=x|w>2, <=x|w>3
<add|sub> x1, x2, <#5|#3, lsl #12|x3, lsl #3|x3, asr #7|w3, sxtw|w3, uxtw #2|w3, sxtb #1|w3, uxth>
<and|eor> w1, w2, <#0xff00|w3, ror #5|w3, lsr #31>
<cmp|cmn|tst> <=x|w>2, <=x|w>3; cset w1, {_CONDITIONS}
<cmp|cmn> w2, <#0|#1>; cset w1, <lo|mi|vs|le>
<adds|subs|ands|bics> x1, x2, x3; cset w4, <hi|lt>
<neg|negs|mvn|mov|clz|rbit|rev|rev16> <=x|w>1, <=x|w>2
negs w1, w2; cset w4, <hs|vs>
rev32 x1, x2
fcmp d2, d3; cset w1, {_CONDITIONS}
fcmpe <s2, s3|s2, #0.0|h2, h3>; csetm x1, <mi|cs|cc>
cmp x2, x3; ccmp w2, #5, #<0|2|6|9>, ne; cset w1, <eq|hi|ge|le>
cmp x2, x3; ccmn x4, x3, #4, lt; cset w1, hs
fcmp d2, d3; <fccmp|fccmpe> d2, d4, #<1|8>, gt; cset w1, <vs|lt>
cmp x2, x3; <csel|csinc|csinv|csneg> x1, x2, x4, lt
cmp x2, x3; <cinc|cinv|cneg> w1, w4, hi
fcmp s2, s3; fcsel s1, s2, s4, pl
cmp x2, x3; b<.|>{_CONDITIONS} {_TAKEN}
cmp x2, x3; b<.|><cs|cc> {_TAKEN}
<lsl|lsr|asr|ror>v x1, x2, x3
<cbz|cbnz> <x|w>2, {_TAKEN}
<tbz|tbnz> <x2, #63|w2, #31|x2, #0>, {_TAKEN}
b {_TAKEN}
mov x1, <#-5|#0x3333333333333333|0x10000>
<movz|movk|movn> <x|w>1, #0x401d, lsl #16
<madd|msub> <=x|w>1, <=x|w>2, <=x|w>3, <=x|w>4
<s|u>m<ul|neg>l x1, w2, w3
<s|u>m<add|sub>l x1, w2, w3, x4
<s|u>mulh x1, x2, x3
<lsl|lsr|asr|ror> w1, w2, #9
<sxtb|sxth|sxtw> x1, w2
<uxtb|uxth> w1, w2
uxtw x1, w2
<sbfx|ubfx|sbfiz|ubfiz|bfi|bfxil> <=x|w>1, <=x|w>2, #3, #11
bfc w1, #4, #9
extr x1, x2, x3, #13
nop; hint #34; bti c; yield; csdb; prfm pldl1keep, [x9]; paciasp; autiasp; hint #27; hint #31; mov x1, x2
prfum pldl1keep, [x9, #-1]; pacibsp; autibsp; mov x1, x2
<ldr|str> <x|w|q|d|s|h|b>1, [x9, #16]
<ldur|stur> <x|s>1, [x9, #-3]
<ldrb|ldrh|ldrsb|ldrsh|strb|strh> w1, [x9, #2]
<ldurb|ldurh|ldursb|ldursh|sturb|sturh> w1, [x9, #-3]
<ldrsw|ldursw|ldrsb> x1, [x9, #4]
<ldr|str> d1, <[x9], #8|[x9, #-16]!>
and x2, x2, #3; <ldr|str> d1, [x9, <x2|x2, lsl #3|w2, sxtw #3|w2, uxtw>]
<ldp|stp|ldnp|stnp> <=x|w|q|s>1, <=x|w|q|s>2, [x9, #16]
<ldp|stp> x1, x2, <[x9], #16|[x9, #-16]!>
ldpsw x1, x2, [x9]
stp x2, x3, [sp, #-16]!; ldp x1, x4, [sp], #16
<ld1|st1> <{{ v1.4s }}|{{ v1.2s, v2.2s }}|{{ v1.s }}[2]>, [x9]
<ld2|st2> <{{ v1.4s, v2.4s }}|{{ v1.2s, v2.2s }}|{{ v1.d, v2.d }}[1]>, [x9]
<ld3|st3> {{v1.2d, v2.2d, v3.2d}}, [x9], #48
mov x2, #24; <ld4|st4> {{v1.2s - v4.2s}}, [x9], x2; fmov s2, s2; fmov s3, s3
ld1r {{ v1.<4s|2d|2s> }}, [x9]
<ld2r {{ v1.2d, v2.2d }}|ld3r {{ v1.4s, v2.4s, v3.4s }}|ld4r {{ v1.2s, v2.2s, v3.2s, v4.2s }}>, [x9]
adrp x2, pool<=|+8>; ldr d1, [x2, :lo12:pool<=|+8>]; mov x2, #0
adrp x2, pool; add x2, x2, :lo12:pool; ldr x1, [x2, #8]; mov x2, #0
adr x2, pool; ldr x1, [x2]; mov x2, #0
ldr q1, pool
f<add|sub|mul|div|min|max|minnm|maxnm|nmul|abd> <=h|s|d>1, <=h|s|d>2, <=h|s|d>3
f<add|mul|minnm|abd|mla|mls|addp|maxp|cmeq|cmge|cmgt|acge|acgt> v1.{_ARRANGEMENT}, v2.{_ARRANGEMENT}, v3.{_ARRANGEMENT}
f<mul|mla|mls> <v1.4s, v2.4s, v3.s[3]|d1, d2, v3.d[1]>
f<sqrt|neg|abs|rintm|rintp|rintz|rinta|rintn|rintx|rinti> <s1, s2|v1.2d, v2.2d>
f<|n>m<add|sub> <=h|s|d>1, <=h|s|d>2, <=h|s|d>3, <=h|s|d>4
f<add|min|minnm|maxnm>p <s1, v2.2s|d1, v2.2d>
f<min|max|minnm|maxnm>v s1, v2.4s
fcm<eq|le|lt|gt> <s1, s2|v1.2d, v2.2d>, #0.0
fcvt <s1, d2|d1, s2|h1, s2|h1, d2|s1, h2|d1, h2>
<fcvtl v1.2d, v2.2s|fcvtl2 v1.2d, v2.4s|fcvtl v1.4s, v2.4h|fcvtn v1.2s, v2.2d|fcvtn2 v1.4s, v2.2d|fcvtn v1.4h, v2.4s>
<bfcvt h1, s2|bfcvtn v1.4h, v2.4s|bfcvtn2 v1.8h, v2.4s>
<s|u>cvtf <s1, w2|s1, x2|d1, w2|d1, x2|h1, w2|d1, d2|v1.4s, v2.4s|s1, w2, #7>
fcvt<z|a|n|m|p><s|u> <w1, s2|x1, d2>
fcvtz<s|u> <w1, d2|x1, s2|w1, h2|s1, s2|v1.2d, v2.2d|v1.4s, v2.4s|w1, s2, #3>
fmov <s1, s2|d1, x2|x1, d2|w1, s2|s1, wzr|h1, w2|w1, h2|v1.d[1], x2|x1, v2.d[1]|d1, #-0.1328125|v1.4s, #2.5>
<movi|mvni> <v1.4s, #128, lsl #24|v1.2s, #127, msl #16|v1.8h, #3>
movi <d1, #0000000000000000|v1.2d, #0xff00ffff000000ff|v1.16b, #7>
<mov|mvn|not|cnt|rbit|rev16|rev32> v1.16b, v2.16b
rev64 v1.4s, v2.4s
<mov|ins> <v1.s[1], v2.s[3]|v1.d[1], x2|v1.h[5], w2>
<mov s1, v2.s[1]|mov x1, v2.d[1]|umov w1, v2.h[3]|smov x1, v2.h[3]>
dup <v1.4s, v2.s[2]|v1.2d, x2|v1.8b, w2|d1, v2.d[1]>
<and|orr|eor|bic|orn|bsl|bit|bif> v1.16b, v2.16b, v3.16b
<bic|orr> v1.4s, #128, lsl #24
<add|sub|mul|smin|smax|umin|umax|cmeq|cmge|cmgt|cmhi|cmhs|cmtst> v1.4s, v2.4s, v3.4s
<addp d1, v2.2d|addp v1.4s, v2.4s, v3.4s|addv s1, v2.4s>
cm<le|lt> v1.2d, v2.2d, #0
<neg|abs|clz> v1.4s, v2.4s
<shl|ushr|sshr> <v1.4s, v2.4s, #31|d1, d2, #3>
<ushr|sshr> v1.2s, v2.2s, #32
<s|u>shll<=|2> v1.2d, v2.<=2s|4s>, #<0|5>
<s|u>xtl<=|2> v1.4s, v2.<=4h|8h>
shll<=|2> v1.4s, v2.<=4h|8h>, #16
xtn<=|2> v1.<=2s|4s>, v2.2d
shrn<=|2> v1.<=4h|8h>, v2.4s, #16
ext <v1.16b, v2.16b, v3.16b, #8|v1.8b, v2.8b, v3.8b, #3>
<zip|uzp|trn><1|2> v1.<=4s|2d>, v2.<=4s|2d>, v3.<=4s|2d>
ldr q4, pool; tbl v1.16b, <{{ v2.16b }}|{{ v2.16b, v3.16b }}>, v4.16b
"""

_SKIPS = "1f; li a1, 7; 1:"
_MODES = "<|, rne|, rtz|, rdn|, rup|, rmm>"

RISCV = rf"""
<add|sub|mul|div|divu|rem|remu|sll|srl|sra|ror><|w> a1, a2, a3
<and|or|xor|andn|orn|xnor|min|max|minu|maxu|slt|sltu|sgt|sgtu|mulh|mulhu|mulhsu|add.uw> a1, a2, a3
<add|addw|sub|subw|and|or|xor> a1, a1, a2
sh<1|2|3>add<|.uw> a1, a2, a3
<addi|addiw|andi|ori|xori|slti|sltiu> a1, <a1|a2>, -7
<slli|srli|srai|rori><|w> a1, <a1|a2>, 9
<add|sll|slli.uw> a1, a2, 3
<mv|not|neg|negw|clz|clzw|ctz|cpop|cpopw|seqz|snez|sltz|sgtz> a1, a2
sext.w a2, a2; ctzw a1, a2  # qemu 7 counts on into the upper word, against the specification.
<sext.b|sext.h|sext.w|zext.b|zext.h|zext.w> a1, a2
li a1, <-3|1000|0x12345678|0x7ff8000000000001>
lui a1, <3|0x80000|1048575>
b<eq|ne|lt|ge|gt|le|ltu|geu|gtu|leu> a2, a3, {_SKIPS}
b<eq|ne|lt|ge|gt|le>z a2, {_SKIPS}
nop; j {_SKIPS}
<lb|lbu|lh|lhu|lw|lwu|ld|sb|sh|sw|sd> a1, <8|-3>(a5)
<flh|flw|fld|fsh|fsw|fsd> fa1, 8(a5)
addi sp, sp, -32; <=sd a2|fsd fa2|sw a2>, 8(sp); <=ld a1|fld fa1|lw a1>, 8(sp); addi sp, sp, 32
addi sp, sp, -32; sd a2, 8(sp); addi a3, sp, 8; ld a1, 0(a3); addi sp, sp, 32; li a3, 0
lui t0, %hi(pool+8); fld fa1, %lo(pool+8)(t0)
lui t0, %hi(pool); addi t0, t0, %lo(pool); lw a1, 4(t0)
1: auipc t0, %pcrel_hi(pool); flw fa1, %pcrel_lo(1b)(t0)
1: auipc t0, %got_pcrel_hi(pool); ld t0, %pcrel_lo(1b)(t0); ld a1, 8(t0)
<lla|la|lga> t0, pool; ld a1, 8(t0)
<fld fa1, pool, t0|lw a1, pool+4>
f<add|sub|mul|div>.<h|s|d> fa1, fa2, fa3
f<add|div>.s fa1, fa2, fa3{_MODES}
fsqrt.<h|s|d> fa1, fa2<|, rup>
f<|n>m<add|sub>.<h|s|d> fa1, fa2, fa3, fa4<|, rdn>
f<min|max|sgnj|sgnjn|sgnjx>.<h|s|d> fa1, fa2, fa3
f<mv|neg|abs>.<h|s|d> fa1, fa2
fmv.x.<h|w|d> a1, fa2
fmv.<h|w|d>.x fa1, a2
f<eq|lt|le|gt|ge>.<h|s|d> a1, fa2, fa3
frflags t0; flt.d a1, fa2, fa3; fsflags t0
fclass.<h|s|d> a1, fa2
fcvt.<d.s|s.h|d.h|h.s|h.d> fa1, fa2
fcvt.s.d fa1, fa2{_MODES}
fcvt.<h|s|d>.<w|wu|l|lu> fa1, a2
fcvt.s.l fa1, a2{_MODES}
fcvt.<w|wu|l|lu>.<h|s|d> a1, fa2, rtz
fcvt.<w|lu>.d a1, fa2{_MODES}
"""


def expanded(table):
    snippets = []
    for line in table.strip().splitlines():
        pieces = re.split(r"<(.*?)>", line)
        groups = [group.removeprefix("=").split("|") for group in pieces[1::2]]
        keys = [-len(group) if written[:1] == "=" else index
                for index, (written, group) in enumerate(zip(pieces[1::2], groups, strict=True))]
        sizes = {key: len(group) for key, group in zip(keys, groups, strict=True)}
        for choice in product(*map(range, sizes.values())):
            chosen = dict(zip(sizes, choice, strict=True))
            pieces[1::2] = [group[chosen[key]] for key, group in zip(keys, groups, strict=True)]
            snippets.append("".join(pieces))
    return snippets
