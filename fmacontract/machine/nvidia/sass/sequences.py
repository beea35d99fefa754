"""The sequences into which ptxas expands a division, a root or an approximation. Their fmas are not the user's.

A rounded one is a fast path and, for rare operands, a call to a routine of ptxas's. Together they are taken to be the
operation, so the branch to the call is removed and the fast path is read as the whole.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

from fmacontract.ir.attributes import NO_EFFECTS
from fmacontract.ir.instructions import Call
from fmacontract.ir.model import Constant, Function, Instruction, Value
from fmacontract.machine.gpu.editing import Idiom, collapse
from fmacontract.machine.gpu.patterns import Motif, fadd, fdiv, fma, fmul, node, select, signed, sqrt
from fmacontract.machine.listings import Line
from fmacontract.machine.nvidia.arithmetic import flush_flags
from fmacontract.machine.nvidia.sass.architecture import is_conditional, target_of
from fmacontract.machine.nvidia.sass.floats import RANGE_CHECK, SEEDS
from fmacontract.machine.nvidia.sass.operands import parse_sass_line
from semantics.flags import NO_FLAGS, Flags

ROUTINE = re.compile(r"(?:\$__internal_\d+_\$)?__cuda_sm\w+?_(\w+)")
_KINDS = {"div": r"div_rn_(no)?ftz_f32_slowpath", "rcp": r"rcp_rn_(ftz_)?f32_slowpath",
          "sqrt": r"sqrt_rn_(ftz_)?f32_slowpath", "div64": r"div_(rn_)?f64_(full|slowpath\w*)",
          "rcp64": r"dblrcp_rn_slowpath\w*", "sqrt64": r"dsqrt_rn_f64_mediumpath\w*",
          "rsqrt64": r"drsqrt_f64_slowpath\w*"}
_LONGEST_PREPARATION = 16  # Lines between the branch and the call, or the call and the label.
_EFFECTS = ("ST", "RED", "ATOM", "EXIT", "CALL", "BAR", "SHFL")
_Checked = set[tuple[Value | float, ...]]  # The dividend and the divisor, without their signs.
_PACKING = ("bitcast", "or", "shl", "zext")


def without_slow_paths(lines: Sequence[Line]) -> tuple[list[Line], dict[str, Flags]]:
    """The lines that are left, and the operations that lost a slow path, with how they flush."""
    removed: set[int] = set()
    flushing: dict[str, set[bool]] = {}
    jumps = Counter(target_of(parse_sass_line(line.text)) for line in lines if "BRA" in line.text)
    for index, line in enumerate(lines):
        routine = ROUTINE.search(line.text) if line.text.startswith("CALL") else None
        kind = next((kind for kind, name in _KINDS.items() if routine and re.fullmatch(name, routine[1])), None)
        path = _slow_path(lines, index) if kind else range(0)
        if kind and path and not any(jumps[lines[at].text[:-1]] for at in path):
            removed.update(path)
            flushing.setdefault(kind, set()).add("_ftz_" in line.text)
    result = [line for index, line in enumerate(lines) if index not in removed]
    return result, {kind: flush_flags(*modes) for kind, modes in flushing.items() if len(modes) == 1}


def collapse_fast_paths(function: Function, kinds: Mapping[str, Flags]) -> None:
    checks = [call for call in function.instructions() if isinstance(call, Call) and call.callee == RANGE_CHECK]
    for call in checks:
        call.effects = NO_EFFECTS
    if "div" in kinds:
        checked = {tuple(signed(operand).base for operand in call.operands) for call in checks}
        collapse(function, [_division(kinds["div"], checked)])
    for kind, idiom in _ROUNDED.items():
        if kind in kinds:
            collapse(function, [idiom(kinds[kind])])


def _slow_path(lines: Sequence[Line], call: int) -> range:
    """From the branch that skips the call up to its label, if all between only moves arguments and results."""
    nearby = range(max(call - _LONGEST_PREPARATION, 0), min(call + _LONGEST_PREPARATION, len(lines)))
    statements = {index: parse_sass_line(lines[index].text) for index in nearby}
    branch = max((index for index in nearby if index < call and statements[index].opcode == "BRA"), default=call)
    label = f"{target_of(statements[branch])}:"
    path = range(branch, next((index for index in nearby if index > call and lines[index].text == label), branch))
    has_effects = any(statements[index].opcode.startswith(_EFFECTS) for index in path if index != call)
    return path if is_conditional(statements[branch]) and not has_effects else range(0)


def _is_seed(name: str) -> Callable[[Value | float], bool]:
    def test(value: Value | float) -> bool:
        """Whether it is a double that is packed around the seed."""
        parts = [value]
        for part in parts:
            if isinstance(part, Instruction) and part.op in _PACKING and len(parts) < 16:
                parts += part.operands
        return any(isinstance(part, Instruction) and part.callee == SEEDS[name] for part in parts)

    return test


def _is_approximate(value: Value | float) -> bool:
    return isinstance(value, Instruction) and "afn" in value.flags


def _is_choice_of_scale(value: Value | float) -> bool:
    return isinstance(value, Instruction) and value.op == "select" and any(
        isinstance(arm, Constant) for arm in value.operands[1:])


def _approximate(op: str, *operands: Motif | float) -> Motif:
    return Motif(op, operands, _is_approximate)


def _rsqrt(x: Motif) -> Motif:
    return _approximate("fdiv", 1, _approximate("sqrt", x))


def _division(flags: Flags, checked: _Checked) -> Idiom:
    """The reciprocal may come from afar, so the check of the operands' range is what marks a division."""
    a, b, reciprocal = Motif(), Motif(), Motif()
    quotient = fma(a, reciprocal, 0)
    return Idiom(fma(reciprocal, fma(-b, quotient, a), quotient), fdiv(a, b), flags,
                 holds=lambda bound: (bound[a].base, bound[b].base) in checked)


def _reciprocal(flags: Flags) -> Idiom:
    b = Motif()
    rough = _approximate("fdiv", 1, b)
    return Idiom(fma(rough, node("canonicalize")(-fma(b, rough, -1)), rough), fdiv(1, b), flags)


def _root(flags: Flags) -> Idiom:
    x = Motif()
    rough = _rsqrt(x)
    root = fmul(x, rough)
    return Idiom(fma(fma(-root, root, x), fmul(rough, 0.5), root), sqrt(x), flags)


def _double_reciprocal_of(b: Motif) -> Motif:
    rough = Motif(test=_is_seed("RCP64H"))
    error = fma(-b, rough, 1)
    better = fma(rough, fma(error, error, error), rough)
    return fma(better, fma(-b, better, 1), better)


def _double_division(flags: Flags) -> Idiom:
    a, b = Motif(), Motif()
    reciprocal = _double_reciprocal_of(b)
    quotient = fmul(a, reciprocal)
    return Idiom(fma(reciprocal, fma(-b, quotient, a), quotient), fdiv(a, b))


def _double_reciprocal(flags: Flags) -> Idiom:
    b = Motif()
    return Idiom(_double_reciprocal_of(b), fdiv(1, b))


def _double_rsqrt_of(x: Motif) -> Motif:
    rough = Motif(test=_is_seed("RSQ64H"))
    error = fma(x, -fmul(rough, rough), 1)
    return fma(fma(error, 0.375, 0.5), fmul(rough, error), rough)


def _double_root(flags: Flags) -> Idiom:
    """The half of the reciprocal root is made by subtracting from its exponent."""
    x = Motif()
    root = fmul(x, _double_rsqrt_of(x))
    return Idiom(fma(fma(root, -root, x), Motif("bitcast", (Motif(),)), root), sqrt(x))


def _double_rsqrt(flags: Flags) -> Idiom:
    x = Motif()
    return Idiom(_double_rsqrt_of(x), fdiv(1, sqrt(x)), NO_FLAGS, ("fdiv", "sqrt"))


def _scaled_approximations() -> Iterator[Idiom]:
    """The hardware's approximations flush, so a tiny operand or result is scaled into range and back."""
    x, y, z, small = Motif(), Motif(), Motif(), Motif()
    enlarged = select(small, fmul(x, 2.0 ** 24), x)
    power = _approximate("exp2", select(small, fmul(x, 0.5), x))
    yield Idiom(select(small, fmul(power, power), power), node("exp2")(x), approximate=("exp2",))
    logarithm = _approximate("log2", enlarged)
    yield Idiom(select(small, fadd(logarithm, -24), logarithm), node("log2")(x), approximate=("log2",))
    root, inverse_root = _approximate("sqrt", enlarged), _rsqrt(enlarged)
    yield Idiom(select(small, fmul(root, 2.0 ** -12), root), sqrt(x), approximate=("sqrt",))
    yield Idiom(select(small, fmul(inverse_root, 2.0 ** 12), inverse_root), fdiv(1, sqrt(x)),
                approximate=("fdiv", "sqrt"))
    scale = Motif(test=_is_choice_of_scale)
    scaled_reciprocal = _approximate("fdiv", 1, fmul(x, scale))
    yield Idiom(fmul(scale, scaled_reciprocal), fdiv(1, x), approximate=("fdiv",))
    quotients = [(fmul(y, scale), scaled_reciprocal)]
    quotients += [(select(small, fmul(y, factor), y), _approximate("fdiv", 1, select(small, fmul(x, factor), x)))
                  for factor in (2.0 ** 24, 0.25)]
    for factors in quotients:
        yield Idiom(fmul(*factors), fmul(y, fdiv(1, x)), approximate=("fdiv",))
        yield Idiom(fma(*factors, z), fma(y, fdiv(1, x), z), approximate=("fdiv",))
    for name in ("sin", "cos"):
        turns = fmul(x, 0.15915493667125702)
        yield Idiom(_approximate(name, fmul(turns, 6.2831854820251465)), node(name)(x), approximate=(name,))


# A division comes before the reciprocal that it contains, and a root before its inverse.
_ROUNDED: dict[str, Callable[[Flags], Idiom]] = {
    "rcp": _reciprocal, "sqrt": _root, "div64": _double_division, "rcp64": _double_reciprocal, "sqrt64": _double_root,
    "rsqrt64": _double_rsqrt}
SCALED_APPROXIMATIONS = list(_scaled_approximations())
