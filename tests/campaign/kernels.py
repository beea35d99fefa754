"""Random PTX kernels through ptxas. It is taken to be right, so a `wrong` verdict is a fault in our models."""

import random
import tempfile
from pathlib import Path

import fmacontract
from tests.campaign.findings import Findings
from tests.harness import run

LITERALS = {"f32": ["0f3F800000", "0fC0400000", "0f3DCCCCCD", "0f00000000", "0f80000000", "0f40000000", "0f3F000000"],
            "f64": ["0d3FF0000000000000", "0d3FB999999999999A", "0dC008000000000000", "0d0000000000000000"],
            "s32": ["1", "3", "-1", "5", "31", "255", "-8", "4096"], "s64": ["1", "-4", "4294967297"]}
# The result's type, the instruction, and the types of its sources.
FORMS = [
    *((type_, f"{op}{rounding}.{type_}", (type_,) * 2) for type_ in ("f32", "f64")
      for op in ("add", "sub", "mul", "mul") for rounding in ("", "", ".rn", ".rz")),
    *((type_, f"{op}.{type_}", (type_,) * count) for type_ in ("f32", "f64")
      for op, count in (("fma.rn", 3), ("fma.rm", 3), ("neg", 1), ("abs", 1), ("min", 2), ("max", 2), ("div.rn", 2),
                        ("sqrt.rn", 1), ("rcp.rn", 1), ("copysign", 2))),
    *((type_, f"selp.{type_}", (type_, type_, "pred")) for type_ in LITERALS),
    *(("pred", f"setp.{relation}.{type_}", (type_,) * 2) for type_ in ("f32", "f64")
      for relation in ("lt", "geu", "eq")),
    *(("pred", f"setp.{relation}.{sign}{width}", (f"s{width}",) * 2)
      for relation in ("lt", "ge", "ne") for sign in "su" for width in (32, 64)),
    *(("pred", f"{op}.pred", ("pred",) * 2) for op in ("and", "or", "xor")),
    *((f"s{width}", f"{op}{width}", (f"s{width}",) * 2) for width in (32, 64)
      for op in ("add.s", "sub.s", "and.b", "or.b", "xor.b", "min.s", "max.u")),
    *(("s32", op, ("s32",) * 2) for op in ("mul.lo.s32", "mul.hi.u32", "shl.b32", "shr.s32", "shr.u32")),
    *(("s64", op, ("s64", "s32")) for op in ("shl.b64", "shr.s64", "shr.u64")),
    ("s64", "mul.wide.s32", ("s32",) * 2), ("s64", "cvt.s64.s32", ("s32",)), ("s32", "cvt.u32.u64", ("s64",)),
    ("f32", "cvt.rn.f32.f64", ("f64",)), ("f64", "cvt.f64.f32", ("f32",)), ("f32", "cvt.sat.f32.f32", ("f32",)),
    ("f32", "cvt.rn.f32.s32", ("s32",)), ("f64", "cvt.rn.f64.u32", ("s32",)), ("f32", "cvt.rz.f32.s64", ("s64",)),
    ("s32", "cvt.rzi.s32.f32", ("f32",)), ("s32", "cvt.rpi.u32.f64", ("f64",)), ("s64", "cvt.rni.s64.f32", ("f32",)),
    ("f32", "cvt.rmi.f32.f32", ("f32",)), ("f32", "add.sat.f32", ("f32",) * 2), ("f32", "mov.b32", ("s32",)),
]


def random_kernel(name, rng):
    lines = ["ld.param.u64 %p, [p];", "cvta.to.global.u64 %p, %p;", "mov.u32 %t, %tid.x;",
             "mad.wide.u32 %q, %t, 128, %p;"]
    values = {type_: [] for type_ in (*LITERALS, "pred")}

    def define(type_, text):
        register = f"%{type_}_{len(values[type_])}"
        values[type_].append(register)
        lines.append(text.format(register))

    def source(type_, may_be_literal):
        if may_be_literal and type_ != "pred" and rng.random() < 0.25:
            return rng.choice(LITERALS[type_])
        return rng.choice(values[type_][-3:])

    for index, type_ in enumerate([*LITERALS] * 3):
        define(type_, f"ld.global.{type_} {{}}, [%q+{8 * index}];")
    define("pred", "setp.gt.s32 {}, %s32_0, %s32_1;")
    family = rng.choice([*LITERALS, "f32", "f64"])
    forms = [form for form in FORMS if family in (form[0], *form[2])]
    for _ in range(rng.randint(2, 5)):
        type_, mnemonic, types = rng.choice(forms)
        sources = ", ".join(source(each, index > 0) for index, each in enumerate(types))
        define(type_, f"{mnemonic} {{}}, {sources};")
    guard = f"@{values['pred'][-1]} " if len(values["pred"]) > 1 else ""
    lines += [f"{guard}st.global.{type_} [%q+{96 + 8 * index}], {values[type_][-1]};"
              for index, type_ in enumerate(LITERALS) if len(values[type_]) > 3 or (guard and not index)]
    registers = "".join(f".reg .{type_.replace('s', 'b')} %{type_}_<16>;\n" for type_ in values)
    body = "\n".join(lines)
    return f".visible .entry {name}(.param .u64 p) {{\n.reg .b64 %p, %q;\n.reg .b32 %t;\n{registers}{body}\nret;\n}}\n"


def findings(seeds):
    kernels = {f"k{seed}": random_kernel(f"k{seed}", random.Random(seed)) for seed in seeds}
    architecture, found = random.Random(seeds[0]).choice((80, 90)), Findings()
    with tempfile.TemporaryDirectory() as folder:
        ptx, cubin = Path(folder, "k.ptx"), Path(folder, "k.cubin")
        ptx.write_text(f".version 8.7\n.target sm_{architecture}\n.address_size 64\n{''.join(kernels.values())}")
        run("ptxas", f"-arch=sm_{architecture}", ptx, "-o", cubin)
        for result in fmacontract.check(ptx, cubin, timeout=3):
            found.note_known(result.verdict, True, kernels[result.name], result.describe())
    return found
