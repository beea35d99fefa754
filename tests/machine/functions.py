"""Random leaf functions that make a back end use its moves, shuffles, masks, constant pools and stack."""

from fmacontract.equivalence.compiled.subjects import Compiland
from fmacontract.frontends.llvm.reader import parse_module
from fmacontract.ir.modes import Modes

SHAPES = [(element, lanes) for element in ("float", "double", "half") for lanes in (None, None, 2, 4, 8)]


def subjects_in(text, **options):
    modes = Modes(**options)
    return [Compiland.of(function, modes.of(function)) for function in parse_module(text, whole=True).functions]


def spelled(element, lanes):
    return f"<{lanes} x {element}>" if lanes else element


def random_function(generator, name, shapes=SHAPES):
    element, lanes = generator.choice(shapes)
    ty = spelled(element, lanes)
    parameters = [f"%a{i}" for i in range(generator.choice((3, 3, 11)))]
    values, lines = parameters[-4:], []
    for i in range(generator.randint(1, 4)):
        a, b, c = values[-1], generator.choice(values), generator.choice(values)
        constant = generator.choice(("1.0", "-2.0", "0.0", "1234.0", "0.375"))
        b = generator.choice((b, b, b, f"splat ({element} {constant})" if lanes else constant))
        other = spelled("float" if element != "float" else "double", lanes)
        there, back = ("fptrunc", "fpext") if element == "double" else ("fpext", "fptrunc")
        predicate = generator.choice(("olt", "oge", "oeq", "une", "ugt", "uno", "ule"))
        steps = [
            f"%v = {generator.choice(('fadd', 'fsub', 'fmul', 'fdiv'))} {ty} {a}, {b}",
            f"%t = fmul contract {ty} {a}, {b}\n%v = {generator.choice(('fadd', 'fsub'))} contract {ty} {c}, %t",
            f"%t = fneg {ty} {c}\n%v = call {ty} @llvm.fmuladd({ty} {a}, {ty} {b}, {ty} %t)",
            f"%t = fmul contract {ty} {a}, {b}\n%u = fneg {ty} %t\n%v = fsub contract {ty} %u, {c}",
            f"%v = call {ty} @llvm.{generator.choice(('fabs', 'sqrt', 'floor', 'ceil', 'trunc'))}({ty} {a})",
            f"%v = call {ty} @llvm.copysign({ty} {a}, {ty} %a1)",  # A computed NaN's sign is unspecified.
            f"%t = fcmp {predicate} {ty} {a}, {c}\n%v = select {spelled('i1', lanes)} %t, {ty} {b}, {ty} {a}",
            f"%t = {there} {ty} {a} to {other}\n%u = fmul {other} %t, %t\n%v = {back} {other} %u to {ty}"]
        if lanes:
            mask = ", ".join(f"i32 {generator.randrange(2 * lanes)}" for _ in range(lanes))
            steps += [f"%v = shufflevector {ty} {a}, {ty} {c}, <{lanes} x i32> <{mask}>"] * 2
            steps += [f"%t = extractelement {ty} {a}, i32 {generator.randrange(lanes)}\n%u = fadd {element} %t, 1.0\n"
                      f"%v = insertelement {ty} {c}, {element} %u, i32 {generator.randrange(lanes)}"]
        lines.append(generator.choice(steps).replace("%t", f"%t{i}").replace("%u", f"%u{i}").replace("%v ", f"%v{i} "))
        values.append(f"%v{i}")
    header = f"define {ty} @{name}({', '.join(f'{ty} {parameter}' for parameter in parameters)}) {{"
    return "\n".join([header, *lines, f"ret {ty} {values[-1]}", "}\n"])
