"""Lifts PTX device functions.

A `mul` and an `add` or `sub` that both lack a rounding modifier may still be fused by ptxas, so they are lifted with
that licence, which the source must have given. Flushing is part of each instruction (`.ftz`), not of a mode register.
"""

import operator
import re
from collections.abc import Callable

from fmacontract.ir.bits import Bits, choose
from fmacontract.machine.lifting import Lifted, Line, Listing, Signature, Unliftable, reading
from fmacontract.machine.memory import Memory, known, padded
from fmacontract.machine.nvidia.ptx.lifter import PtxListing
from semantics.environment import FLUSH, IEEE, DenormalMode, Environment
from semantics.flags import CONTRACT
from semantics.formats import BFLOAT, BOOL, DOUBLE, FLOAT, HALF, Format, Integer, Type
from semantics.operations import OPERATIONS, Kind
from semantics.terms import Term, apply, comparison

_FORMATS = {"f16": HALF, "bf16": BFLOAT, "f32": FLOAT, "f64": DOUBLE}
_TYPE = re.compile(r"(b?f(?:16|32|64))(x2)?|[bsu](8|16|32|64)|pred")
_PARAMETER = re.compile(r"\.param[^,)]* ([\w$]+)")
_LOGIC: dict[str, Callable[..., Bits]] = {"and": operator.and_, "or": operator.or_, "xor": operator.xor,
                                          "not": operator.invert}
_ARITHMETIC = {"add": "fadd", "sub": "fsub", "mul": "fmul", "fma": "fma", "mad": "fma", "div": "fdiv",
               "sqrt": "sqrt", "min": "minnum", "max": "maxnum", "neg": "fneg", "abs": "fabs"}
_NEEDS_ROUNDING = ("fma", "mad", "div", "sqrt")  # Without `.rn` these are approximate, or not IEEE's.
_INTEGRAL = {"rni": "roundeven", "rzi": "ftrunc", "rmi": "floor", "rpi": "ceil"}
_PREDICATES = {"num": "ord", "nan": "uno", **{name + suffix: prefix + name for suffix, prefix in (("", "o"), ("u", "u"))
                                              for name in ("eq", "ne", "lt", "le", "gt", "ge")}}


def lift(listing: Listing, signature: Signature) -> Lifted:
    assert isinstance(listing, PtxListing)
    body, names = listing.lines, [each.name for each in (*listing.function.results, *listing.function.parameters)]
    if len(names) != len(signature.arguments) + 1:
        raise Unliftable("the PTX function does not have the parameters and the result of the IR's")
    if any(shape.count and shape.element.width < 16
           for shape in (signature.result, *(argument.shape for argument in signature.arguments))):
        raise Unliftable("no model for passing vectors of small integers")
    machine = _Machine()
    result = machine.memory.allocate(names[0])
    for name, argument in zip(names[1:], signature.arguments, strict=True):
        machine.memory.allocate(name, argument.bits())
    for line in body:
        if line.text == "ret":
            outputs = signature.result.read(machine.memory.load(result, max(signature.result.width, 8)))
            return Lifted(outputs, machine.environment(signature.environment))
        if not line.text.endswith(":"):
            with reading(line):
                machine.execute(line)
    raise Unliftable("the function does not return")


def _parse_type(text: str) -> tuple[Type, int]:
    """The type, and how many of it one register holds."""
    match = _TYPE.fullmatch(text)
    if not match:
        raise ValueError(text)
    return (_FORMATS[match[1]], 2 if match[2] else 1) if match[1] else (Integer(int(match[3] or 1)), 1)


class _Machine:
    def __init__(self) -> None:
        self.memory = Memory({})
        self.registers: dict[str, Bits] = {}
        self.modes: dict[Format, DenormalMode] = {}
        self.fusable: set[Term] = set()  # Products without a rounding modifier.
        self.label = ""

    def environment(self, declared: Environment) -> Environment:
        others = {mode for fmt, mode in self.modes.items() if fmt != FLOAT}
        if len(others) > 1:
            raise Unliftable("no model for code that flushes half but not double or bfloat")
        return Environment(others.pop() if others else declared.denormal, self.modes.get(FLOAT, declared.mode(FLOAT)))

    def execute(self, line: Line) -> None:
        mnemonic, operands = line.parts()
        op, *modifiers = mnemonic.split(".")
        self.label = line.text
        if op in ("ld", "st") and modifiers[0].startswith("param"):
            self._transfer(op, modifiers[-1], operands)
        elif op == "cvt":
            self._convert(set(modifiers[:-2]), modifiers[-2], modifiers[-1], operands)
        elif op == "setp":
            self._compare(modifiers[0], set(modifiers[1:-1]), modifiers[-1], operands)
        elif op in _ARITHMETIC and "f" in modifiers[-1]:
            self._arithmetic(op, set(modifiers[:-1]), modifiers[-1], operands)
        elif op in (*_LOGIC, "mov", "selp", "shl", "shr", "prmt", "copysign") and len(modifiers) == 1:
            self._move(op, modifiers[0], operands)
        else:
            raise Unliftable("no model for this instruction")

    def _read(self, operand: str, width: int) -> Bits:
        if operand.startswith("{"):
            parts = operand.strip("{}").split(",")
            return Bits.join(self._read(part.strip(), width // len(parts)) for part in parts)
        if operand[:2] in ("0f", "0d"):
            return Bits.number(int(operand[2:], 16), 32 if operand[1] == "f" else 64).cut(0, width)
        if operand[0] in "-0123456789":
            return Bits.number(int(operand.removesuffix("U"), 0), width)
        return padded(self.registers[operand], max(width, self.registers[operand].width)).cut(0, width)

    def _write(self, operand: str, bits: Bits) -> None:
        parts = re.split("[,|]", operand.strip("{}"))
        for name, part in zip(parts, bits.split(bits.width // len(parts)), strict=True):
            self.registers[name.strip()] = part

    def _transfer(self, op: str, type_name: str, operands: list[str]) -> None:
        place, value = operands if op == "st" else operands[::-1]
        symbol, _, offset = place.strip("[]").partition("+")
        address = self.memory.address_of(symbol) + int(offset or 0)
        width = _parse_type(type_name)[0].width * (value.count(",") + 1)
        if op == "st":
            self.memory.store(address, self._read(value, width))
        elif "," in value or type_name[0] == "s":
            self._write(value, self.memory.load(address, width))
        else:
            self._write(value, self.memory.load(address, width).resized(64))

    def _move(self, op: str, type_name: str, operands: list[str]) -> None:
        type_ = _parse_type(type_name)[0]
        destination, *sources = operands
        if op == "selp":
            result = choose(self._read(sources[2], 1).read(BOOL), *(self._read(s, type_.width) for s in sources[:2]))
        elif op in ("shl", "shr"):
            if op == "shr" and type_name[0] == "s":
                raise Unliftable("no model for an arithmetic shift")
            count = known(self._read(sources[1], 32))
            result = self._read(sources[0], type_.width).shifted(count if op == "shl" else -count)
        else:
            values = [self._read(source, type_.width) for source in sources]
            if len(values) != {"mov": 1, "not": 1, "prmt": 3}.get(op, 2):
                raise ValueError(self.label)
            if op == "prmt":
                pool = Bits.join(values[:2]).split(8)
                result = Bits.join(pool[known(values[2]) >> 4 * place & 15] for place in range(4))
            elif op == "copysign":
                result = values[1].put(type_.width - 1, values[0].cut(type_.width - 1, 1))
            else:
                result = values[0] if op == "mov" else _LOGIC[op](*values)
        self._write(destination, result)

    def _note_mode(self, fmt: Type, flushes: bool) -> None:
        if isinstance(fmt, Format) and (self.modes.setdefault(fmt, FLUSH if flushes else IEEE) == FLUSH) != flushes:
            raise Unliftable(f"no model for code that flushes {fmt} in some instructions and not in others")

    def _lanes(self, type_name: str, sources: list[str]) -> list[tuple[Term, ...]]:
        type_, count = _parse_type(type_name)
        return list(zip(*(self._read(source, type_.width * count).lanes(type_) for source in sources), strict=True))

    def _arithmetic(self, op: str, modifiers: set[str], type_name: str, operands: list[str]) -> None:
        name = _ARITHMETIC[op].replace("num", "imum") if "NaN" in modifiers else _ARITHMETIC[op]
        if modifiers - {"rn", "ftz", "NaN"} or (op in _NEEDS_ROUNDING and "rn" not in modifiers):
            raise Unliftable("no model for an approximate, saturating or directed operation")
        if len(operands) != OPERATIONS[name].arity + 1:
            raise ValueError(self.label)
        results = []
        for values in self._lanes(type_name, operands[1:]):
            if "ftz" in modifiers or OPERATIONS[name].kind is not Kind.SIGN:
                self._note_mode(values[0].type, "ftz" in modifiers)
            if "ftz" in modifiers and OPERATIONS[name].kind is Kind.SIGN:
                values = (self._flushed(values[0]),)
            if op in ("add", "sub") and "rn" not in modifiers:
                results.append(self._loose_sum(name, *values))
            else:
                results.append(apply(name, *values, label=self.label))
            if op == "mul" and "rn" not in modifiers:
                self.fusable.add(results[-1])
        self._write(operands[0], Bits.of(*results))

    def _flushed(self, value: Term) -> Term:
        inner = value
        while inner.op in ("fneg", "fabs"):
            inner = inner.args[0]
        already = inner.op in OPERATIONS and OPERATIONS[inner.op].kind is Kind.ARITHMETIC
        return value if already else apply("canonicalize", value, label=self.label)

    def _factors(self, value: Term) -> tuple[Term, ...] | None:
        """Of a product that ptxas may fuse, with the signs around it moved inside."""
        if value in self.fusable:
            return value.args
        factors = self._factors(value.args[0]) if value.op in ("fneg", "fabs") else None
        if factors is None:
            return None
        return apply(value.op, factors[0]), apply("fabs", factors[1]) if value.op == "fabs" else factors[1]

    def _loose_sum(self, op: str, left: Term, right: Term) -> Term:
        """Only a product into a sum is fused: `fmuladd` says just that, where `contract` would say more."""
        addend = apply("fneg", right) if op == "fsub" else right
        first, second = self._factors(left), self._factors(addend)
        if first and second:
            products = (apply("fmul", *factors, flags=CONTRACT) for factors in (first, second))
            return apply("fadd", *products, flags=CONTRACT, label=self.label)
        if first or second:
            return apply("fmuladd", *(first or second or ()), addend if first else left, label=self.label)
        return apply(op, left, right, label=self.label)

    def _compare(self, relation: str, modifiers: set[str], type_name: str, operands: list[str]) -> None:
        if modifiers - {"ftz"}:
            raise Unliftable("no model for a comparison joined with a predicate")
        answers = []
        for left, right in self._lanes(type_name, operands[1:]):
            self._note_mode(left.type, "ftz" in modifiers)
            if isinstance(left.type, Format):
                answers.append(comparison("fcmp", _PREDICATES[relation], left, right, label=self.label))
            elif relation in ("eq", "ne"):
                answers.append(comparison("icmp", relation, left, right, label=self.label))
            else:
                raise Unliftable("no model for ordering integers")
        self._write(operands[0], Bits.of(*answers))

    def _convert(self, modifiers: set[str], new: str, old: str, operands: list[str]) -> None:
        (result, count), source = _parse_type(new), _parse_type(old)[0]
        rounding = "".join(modifiers - {"ftz"})
        if isinstance(source, Integer) and isinstance(result, Integer) and not modifiers and old[0] == "u":
            self._write(operands[0], self._read(operands[1], source.width).resized(result.width))
            return
        op = _conversion(source, result, rounding, signed="s" in (old[0], new[0]))
        # Here `.ftz` touches float alone, and no half is small enough to matter to it.
        for fmt in {source, result}:
            if isinstance(source, Format) and not (fmt == FLOAT and HALF in (source, result)):
                self._note_mode(fmt, "ftz" in modifiers and fmt == FLOAT)
        if len(operands) != count + 1:
            raise ValueError(self.label)
        values = (self._read(operand, source.width).read(source) for operand in reversed(operands[1:]))
        self._write(operands[0], Bits.of(*(apply(op, value, to=result, label=self.label) for value in values)))


def _conversion(source: Type, result: Type, rounding: str, signed: bool) -> str:
    if isinstance(source, Format) and isinstance(result, Format):
        if source == result and rounding in _INTEGRAL:
            return _INTEGRAL[rounding]
        if result.holds(source) and not rounding:
            return "canonicalize" if source == result else "fpext"
        if source.holds(result) and rounding == "rn":
            return "fptrunc"
    elif isinstance(result, Format) and rounding == "rn":
        return "sitofp" if signed else "uitofp"
    elif isinstance(source, Format) and rounding == "rzi":
        return "fptosi" if signed else "fptoui"
    raise Unliftable("no model for this conversion")
