"""Small PTX kernels: forms of the exact instructions, and random ones. Thread i reads and writes row i of a table.

A register's letters give its type. Those numbered 1 to 3 are loaded from the row, and number 0 is stored in it.
"""

import re

from tests.machine.snippets import expanded

TYPES = {"h": "f16", "hh": "f16x2", "b": "bf16", "bb": "bf16x2", "f": "f32", "d": "f64", "s": "s16", "r": "s32",
         "l": "s64", "p": "pred"}
WIDTHS = {"h": 16, "hh": 32, "b": 16, "bb": 32, "f": 32, "d": 64, "s": 16, "r": 32, "l": 64, "p": 32}
CELLS = [f"{letters}{number}" for letters in TYPES for number in range(4)]  # Of eight bytes each.
ROW_BYTES = 8 * len(CELLS)

_ROUNDED = "<rn|rz|rm|rp>"
_WHOLE = "<rni|rzi|rmi|rpi>"
_RELATIONS = "<eq|ne|lt|le|gt|ge|equ|neu|ltu|leu|gtu|geu|num|nan>"
_SIZES = "<=16|32|64> <=%s|%r|%l>0, <=%s|%r|%l>1"
_FLOATS = "<=f32|f64> <=%f|%d>0, <=%f|%d>1"
_HALVES = "<=f16|f16x2> <=%h|%hh>0, <=%h|%hh>1"
_BFLOATS = "<=bf16|bf16x2> <=%b|%bb>0, <=%b|%bb>1"
_TO_INTEGERS = "<=s8|u8|s16|u16|s32|u32|s64|u64>.{} <=%r|%r|%s|%s|%r|%r|%l|%l>0"
_OF_INTEGERS = "<=s8|u8|s16|u16|s32|u32|s64|u64> {}, <=%r|%r|%s|%s|%r|%r|%l|%l>1"

# Without the sequences that ptxas compiles wrongly, which docs/gpu.md lists.
FORMS = expanded(f"""
<add|sub|mul><|.rn|.rz|.rm|.rp><|.ftz><|.sat>.f32 %f0, %f1, %f2
<add|sub|mul><|.rn|.rz|.rm|.rp>.f64 %d0, %d1, %d2
<fma|mad>.{_ROUNDED}<|.ftz><|.sat>.f32 %f0, %f1, %f2, %f3
<fma|mad>.{_ROUNDED}.f64 %d0, %d1, %d2, %d3
<add|sub|mul><|.rn><|.ftz><|.sat>.{_HALVES}, <=%h|%hh>2
<add|sub|mul><|.rn>.{_BFLOATS}, <=%b|%bb>2
fma.rn<|.ftz><|.sat|.relu>.{_HALVES}, <=%h|%hh>2, <=%h|%hh>3
fma.rn<|.relu>.{_BFLOATS}, <=%b|%bb>2, <=%b|%bb>3
div.{_ROUNDED}<|.ftz>.f32 %f0, %f1, %f2
div.{_ROUNDED}.f64 %d0, %d1, %d2
<sqrt|rcp>.{_ROUNDED}<|.ftz>.f32 %f0, %f1
<sqrt|rcp>.{_ROUNDED}.f64 %d0, %d1
<add|mul|div>.<rn|rm><|.ftz>.f32 %f0, %f1, <0f00000000|0f80000000|0f3F800000|0fBF800000|0f3F000000|0f40400000>
<add|mul|div>.<rn|rm>.f64 %d0, %d1, <0d0000000000000000|0d8000000000000000|0d3FF0000000000000|0d3FB999999999999A>
<min|max><|.ftz><|.NaN>.f32 %f0, %f1, %f2
<min|max>.f64 %d0, %d1, <%d2|0d0000000000000000|0d3FF0000000000000>
<min|max><|.ftz><|.NaN>.{_HALVES}, <=%h|%hh>2
<min|max><|.NaN>.{_BFLOATS}, <=%b|%bb>2
<neg|abs>.{_FLOATS}
<neg|abs>.ftz.f32 %f0, %f1
<neg|abs><|.ftz>.{_HALVES}
<neg|abs>.{_BFLOATS}
<neg|abs><|.ftz>.f32 %f4, %f1; <add|mul|min><|.ftz>.f32 %f0, %f4, %f2
abs.f64 %d4, %d1; neg.f64 %d5, %d4; fma.rn.f64 %d0, %d2, %d5, %d3
copysign.{_FLOATS}, <=%f|%d>2
selp.{_FLOATS}, <=%f|%d>2, %p1
testp.<notanumber|number|infinite|finite|subnormal|normal>.<=f32|f64> %p0, <=%f|%d>1
setp.{_RELATIONS}.<=f32|ftz.f32|f64|f16|ftz.f16|bf16> %p0, <=%f|%f|%d|%h|%h|%b>1, <=%f|%f|%d|%h|%h|%b>2
setp.<lt|geu>.<and|or|xor>.f32 %p0, %f1, %f2, <|!>%p1
setp.<lt|geu>.f32 %p4, %f1, %f2; selp.f32 %f0, 0f3F800000, 0f00000000, %p4
cvt.{_ROUNDED}<|.ftz><|.sat>.<=f32.f64|f16.f32> <=%f0, %d1|%h0, %f1>
cvt.{_ROUNDED}<|.ftz>.bf16.f32 %b0, %f1
cvt.{_ROUNDED}.<=f16|bf16>.f64 <=%h|%b>0, %d1
cvt.<rn|rz><|.relu>.<=f16|bf16>.f32 <=%h|%b>0, %f3
cvt.<rn|rz><|.relu>.<=f16|bf16>x2.f32 <=%hh|%bb>0, %f1, %f2
cvt<|.ftz><|.sat>.<=f64.f32|f32.f16|f32.f32> <=%d0, %f1|%f0, %h1|%f0, %f1>
cvt<|.ftz>.f32.bf16 %f0, %b1
cvt<|.ftz>.f32.bf16 %f4, %b1; mul.rn<|.ftz>.f32 %f0, %f4, %f2
cvt.f64.<=f16|bf16|f64> %d0, <=%h|%b|%d>1
cvt.sat.f64.f64 %d0, %d1
cvt.{_WHOLE}<|.ftz><|.sat>.f32.f32 %f0, %f1
cvt.{_WHOLE}.<=f64.f64|f16.f16|bf16.bf16> <=%d0, %d1|%h0, %h1|%b0, %b1>
cvt.{_WHOLE}<|.ftz>.{_TO_INTEGERS.format("f32")}, %f1
cvt.{_WHOLE}.{_TO_INTEGERS.format("f64")}, %d1
cvt.{_WHOLE}.{_TO_INTEGERS.format("f16")}, %h1
cvt.{_WHOLE}.<=s16|u16|s32|u32|s64|u64>.bf16 <=%s|%s|%r|%r|%l|%l>0, %b1
cvt.{_ROUNDED}.f32.{_OF_INTEGERS.format("%f0")}
cvt.{_ROUNDED}.f64.{_OF_INTEGERS.format("%d0")}
cvt.{_ROUNDED}.f16.{_OF_INTEGERS.format("%h0")}
cvt.{_ROUNDED}.bf16.<=s16|u16|s32|u32|s64|u64> %b0, <=%s|%s|%r|%r|%l|%l>1
cvt.<s|u>64.{_OF_INTEGERS.format("%l0")}
cvt.<s|u><8|16|32>.{_OF_INTEGERS.format("%r0")}
<add|sub|min|max|mul.lo|mul.hi>.<s|u>{_SIZES}, <=%s|%r|%l>2
<add|sub|mul.lo|div|rem>.<s|u>{_SIZES}, <3|16|257>
mad.<lo|hi>.<s|u>{_SIZES}, <=%s|%r|%l>2, <=%s|%r|%l>3
mul.wide.<s|u><=16|32> <=%r0, %s1, %s2|%l0, %r1, %r2>
mad.wide.<s|u><=16|32> <=%r0, %s1, %s2, %r3|%l0, %r1, %r2, %l3>
<neg.s|abs.s|not.b>{_SIZES}
<and|or|xor>.b{_SIZES}, <=%s|%r|%l>2
<and|or|xor>.pred %p0, %p1, %p2
not.pred %p0, %p1
lop3.b32 %r0, %r1, %r2, %r3, <0x1a|0x96|0xe8|0xb4>
<shl.b|shr.s|shr.u>{_SIZES}, <%r2|1|31|32|40>
shf.<l|r>.<wrap|clamp>.b32 %r0, %r1, %r2, <%r3|7|33>
bfe.<s|u><=32|64> <=%r0, %r1|%l0, %l1>, <0, 8|5, 11|24, 8|28, 8|3, 0>
bfi.b<=32|64> <=%r0, %r1, %r2|%l0, %l1, %l2>, <0, 8|5, 11|28, 8>
prmt.b32 %r0, %r1, %r2, <0x5410|0x7632|0x0123|0x9a8f>
setp.<eq|ne|lt|le|gt|ge>.<s|u><=16|32|64> %p0, <=%s|%r|%l>1, <=%s|%r|%l>2
setp.<lo|ls|hi|hs>.u32 %p0, %r1, %r2
selp.b{_SIZES}, <=%s|%r|%l>2, %p1
cvt.<s64.s32|u64.s32|u64.u32> %l4, %r1; shl.b64 %l5, %l4, <1|3>; <add|sub>.s64 %l0, %l2, %l5
shl.b<=32|64> <=%r4, %r1|%l4, %l1>, <1|5|31|35>; <add|sub>.s<=32|64> <=%r0, %r2, %r4|%l0, %l2, %l4>
shl.b<=32|64> <=%r4, %r1|%l4, %l1>, <1|5|31|35>; sub.s<=32|64> <=%r0, %r4, %r2|%l0, %l4, %l2>
shr.<s|u><=32|64> <=%r4, %r1|%l4, %l1>, <1|31|35>; <add|sub>.s<=32|64> <=%r0, %r2, %r4|%l0, %l2, %l4>
mul.wide.<s|u>32 %l4, %r1, <%r2|4|12|-4>; sub.s64 %l0, <%l2, %l4|%l4, %l2>
<neg|abs>.<=f32|f64|f16> <=%f4, %f1|%d4, %d1|%h4, %h1>; <neg|abs>.<=f32|f64|f16> <=%f0, %f4|%d0, %d4|%h0, %h4>
<neg|abs>.<=f32|f64> <=%f4, %f1|%d4, %d1>; selp.<=f32|f64> <=%f0, %f4, %f2|%d0, %d4, %d2>, %p1
add.s64 %l4, %l1, %l2; <add|sub>.s64 %l0, %l4, %l3
mov.b64 {{%r4, %r5}}, %l1; sub.s32 %r0, %r5, %r4
mov.b<=32|64> <=%r0, {{%s1, %s2}}|%l0, {{%r1, %r2}}>
mov.b32 %f0, %r1
mov.b32 %r0, %r1; @<|!>%p1 add.s32 %r0, %r2, %r3
ld.global<|.nc>.<s|u><8|16|32> %l0, [%row+{8 * CELLS.index("l1")}]
""")

_LITERALS = {"f": ["0f3F800000", "0fC0400000", "0f3DCCCCCD", "0f00000000", "0f80000000", "0f40000000", "0f3F000000"],
             "d": ["0d3FF0000000000000", "0d3FB999999999999A", "0dC008000000000000", "0d0000000000000000"],
             "r": ["1", "3", "-1", "5", "31", "255", "-8", "4096"], "l": ["1", "-4", "4294967297"]}
# The letters of the result, the instruction, and the letters of its sources.
_STEPS = [
    *((x, f"{op}{rounding}.{TYPES[x]}", x * 2) for x in "fd"
      for op in ("add", "sub", "mul", "mul") for rounding in ("", "", ".rn", ".rz")),
    *((x, f"{op}.{TYPES[x]}", x * count) for x in "fd"
      for op, count in (("fma.rn", 3), ("fma.rm", 3), ("neg", 1), ("abs", 1), ("min", 2), ("max", 2), ("div.rn", 2),
                        ("sqrt.rn", 1), ("rcp.rn", 1), ("copysign", 2))),
    *((x, f"selp.{TYPES[x]}", f"{x}{x}p") for x in _LITERALS),
    *(("p", f"setp.{relation}.{TYPES[x]}", x * 2) for x in "fd" for relation in ("lt", "geu", "eq")),
    *(("p", f"setp.{relation}.{sign}{WIDTHS[x]}", x * 2) for relation in ("lt", "ge", "ne") for sign in "su"
      for x in "rl"),
    *(("p", f"{op}.pred", "pp") for op in ("and", "or", "xor")),
    *((x, f"{op}{WIDTHS[x]}", x * 2) for x in "rl"
      for op in ("add.s", "sub.s", "and.b", "or.b", "xor.b", "min.s", "max.u")),
    *(("r", op, "rr") for op in ("mul.lo.s32", "mul.hi.u32", "shl.b32", "shr.s32", "shr.u32")),
    *(("l", op, "lr") for op in ("shl.b64", "shr.s64", "shr.u64")),
    ("l", "mul.wide.s32", "rr"), ("l", "cvt.s64.s32", "r"), ("l", "cvt.u64.u32", "r"),
    ("r", "cvt.u32.u64", "l"), ("l", "mul.wide.u32", "rr"), ("l", "mul.lo.s64", "ll"), ("r", "mad.lo.s32", "rrr"),
    *((x, f"{op}{WIDTHS[x]}", x) for x in "rl" for op in ("neg.s", "abs.s", "not.b")),
    ("f", "cvt.rn.f32.f64", "d"), ("d", "cvt.f64.f32", "f"), ("f", "cvt.sat.f32.f32", "f"),
    ("f", "cvt.rn.f32.s32", "r"), ("d", "cvt.rn.f64.u32", "r"), ("f", "cvt.rz.f32.s64", "l"),
    ("r", "cvt.rzi.s32.f32", "f"), ("r", "cvt.rpi.u32.f64", "d"), ("l", "cvt.rni.s64.f32", "f"),
    ("f", "cvt.rmi.f32.f32", "f"), ("f", "add.sat.f32", "ff"), ("f", "mov.b32", "r"),
]


def random_body(rng):
    """Two to five instructions. Where one of them compares, its answer guards the stores."""
    values = {letters: [f"%{letters}{number}" for number in (1, 2, 3)] for letters in (*_LITERALS, "p")}

    def source(letters, may_be_literal):
        is_literal = may_be_literal and letters != "p" and rng.random() < 0.25
        return rng.choice(_LITERALS[letters] if is_literal else values[letters][-3:])

    family, lines = rng.choice([*_LITERALS, "f", "d"]), []
    steps = [step for step in _STEPS if family in step[0] + step[2]]
    for _ in range(rng.randint(2, 5)):
        letters, mnemonic, read = rng.choice(steps)
        sources = ", ".join(source(each, index > 0) for index, each in enumerate(read))
        values[letters].append(f"%{letters}{len(values[letters]) + 1}")
        lines.append(f"{mnemonic} {values[letters][-1]}, {sources}")
    guard = f"@{values['p'][-1]} " if len(values["p"]) > 3 else ""
    lines += [f"{guard}st.global.b{WIDTHS[letters]} {_cell(f'{letters}0')}, {values[letters][-1]}"
              for letters in _LITERALS if len(values[letters]) > 3 or (guard and letters == "f")]
    return "; ".join(lines)


def _cell(name):
    return f"[%row+{8 * CELLS.index(name)}]"


def _load(letters, number):
    place = _cell(letters + number)
    if letters == "p":
        return f"ld.global.b32 %word, {place}; setp.ne.b32 %p{number}, %word, 0"
    return f"ld.global.b{WIDTHS[letters]} %{letters}{number}, {place}"


def _store(letters):
    if letters == "p":
        return f"selp.b32 %word, 1, 0, %p0; st.global.b32 {_cell('p0')}, %word"
    return f"st.global.b{WIDTHS[letters]} {_cell(f'{letters}0')}, %{letters}0"


def kernel(name, body):
    used = sorted(set(re.findall(r"%([a-z]{1,2})(\d+)", body)))
    lines = [".reg .b64 %table, %row", ".reg .b32 %word",
             *(f".reg .{'pred' if letters == 'p' else f'b{WIDTHS[letters]}'} %{letters}{number}"
               for letters, number in used),
             "ld.param.u64 %table, [table]", "cvta.to.global.u64 %table, %table", "mov.u32 %word, %tid.x",
             f"mad.wide.u32 %row, %word, {ROW_BYTES}, %table",
             *(_load(letters, number) for letters, number in used if 1 <= int(number) <= 3), body,
             *(_store(letters) for letters, number in used if number == "0"), "ret"]
    text = "".join(f"{line};\n" for line in lines).replace("; ", ";\n")
    return f".visible .entry {name}(.param .u64 table) {{\n{text}}}\n"


def module(bodies, architecture):
    """`bodies` gives the instructions of each kernel, by its name."""
    header = f".version 8.7\n.target sm_{architecture}\n.address_size 64\n"
    return header + "".join(kernel(name, body) for name, body in bodies.items())
