"""SASS's instructions that compute on integers, move values, and speak to memory and to other threads."""

from collections.abc import Callable

from fmacontract.ir.bits import Bits
from fmacontract.machine.frame import integers
from fmacontract.machine.gpu import threads
from fmacontract.machine.gpu.logic import truth_table
from fmacontract.machine.integer_operations import extended
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.nvidia import arithmetic
from fmacontract.machine.nvidia.launch import GRID_REGISTERS
from fmacontract.machine.nvidia.sass.floats import set_answers
from fmacontract.machine.nvidia.sass.operands import PREDICATE, STACK, SassOperands
from semantics.formats import DOUBLE, FLOAT, Integer
from semantics.integers import as_signed
from semantics.terms import apply

_WIDTHS = {"U8": 8, "S8": 8, "U16": 16, "S16": 16, "32": 32, "64": 64, "128": 128}
_HINTS = ("E", "U", "CONSTANT", "SYS", "EF", "EL", "LU", "NA", "LTC64B", "LTC128B", "LTC256B")


def _width(sass: SassOperands) -> int:
    return 64 if sass.among("64", "S64", "U64") else 32


def _move(sass: SassOperands) -> None:
    sass.allow("64")
    destination, source = sass.operands
    sass.write(destination, sass.plain(source, _width(sass)))


def _special(sass: SassOperands) -> None:
    destination, source = sass.operands
    name = source.removeprefix("SR_").lower()
    if source == "SRZ":
        sass.write(destination, Bits.number(0, 32 if "32" in sass.modifiers else 64))
    elif name == "cgactaid":  # Picks the block's window of shared memory within its cluster.
        sass.write(destination, Bits.number(0, 32))
    elif name in GRID_REGISTERS:
        sass.write(destination, sass.machine.get(name).resized(32))
    else:
        raise Unliftable(f"no model for {source}")


def _select(sass: SassOperands) -> None:
    sass.allow("64")
    destination, *arms, condition = sass.operands
    if_true, if_false = (sass.plain(arm, _width(sass)) for arm in arms)
    sass.write(destination, sass.words.choose(sass.condition(condition), if_true, if_false))


def _sum(sass: SassOperands, destination: str, carries_out: list[str], addends: list[tuple[Bits, bool]]) -> None:
    """What is left of the operands are the carries in."""
    values, increment = [bits for bits, _ in addends], sum(is_negated for _, is_negated in addends)
    carries_out = [name for name in carries_out if not name.endswith("T")]
    is_high = "X" in sass.modifiers
    if (is_high and (carries_out or increment)) or (sass.operands and not is_high) or (carries_out and increment > 1):
        raise Unliftable("no model for these carries")
    if is_high:
        total = sass.words.high_sum(values, [sass.condition(carry) for carry in sass.operands])
    elif carries_out:
        total, carry = sass.words.low_sum(values, increment)
        for name in carries_out:
            sass.set_condition(name, carry if len(carries_out) == 1 or carry.value is None else sass.machine.opaque(1))
    else:
        total = Bits.number(0, values[0].width)
        for bits, is_negated in sorted(addends, key=lambda addend: addend[1]):
            if is_negated:
                total = integers.subtract(total, ~bits)
            elif bits.value != 0:
                total = integers.add(total, bits) if total.value != 0 else bits
    sass.write(destination, total)


def _take_sources(sass: SassOperands) -> list[str]:
    sources = [operand for operand in sass.operands if not PREDICATE.fullmatch(operand)]
    del sass.operands[:len(sources)]
    return sources


def _add(sass: SassOperands) -> None:
    sass.allow("X", "64")
    destination, carries = sass.operands.pop(0), sass.take_predicates()
    if _width(sass) == 64 and ("X" in sass.modifiers or any(not name.endswith("T") for name in carries)):
        raise Unliftable("no model for these carries")
    _sum(sass, destination, carries, [sass.addend(source, _width(sass)) for source in _take_sources(sass)])


def _multiply_add(sass: SassOperands) -> None:
    sass.allow("MOV", "SHL", "IADD", "U32", "WIDE", "HI", "X")
    destination, carries = sass.operands.pop(0), sass.take_predicates()
    left, right, addend = _take_sources(sass)
    factors = sass.integer(left), sass.integer(right)
    if not sass.among("WIDE", "HI"):
        product = Bits.number(0, 32) if 0 in (factors[0].value, factors[1].value) else integers.multiply(*factors)
        _sum(sass, destination, carries, [(product, False), sass.addend(addend)])
        return
    if sass.operands or "X" in sass.modifiers or any(not name.endswith("T") for name in carries):
        raise Unliftable("no model for these carries")
    total, wide = arithmetic.wide_product(*factors, "U32" not in sass.modifiers), sass.integer(addend, 64)
    total = total if wide.value == 0 else integers.add(total, wide)
    sass.write(destination, total if "WIDE" in sass.modifiers else total.cut(32, 32))


def _shift_add(sass: SassOperands) -> None:
    sass.allow("HI", "X", "SX32")
    destination, carries = sass.operands.pop(0), sass.take_predicates()
    value, addend, *upper, count = _take_sources(sass)
    if value == addend and not (carries or sass.modifiers):  # How ptxas multiplies by 3, 5, 9, ...
        sass.write(destination, integers.multiply(sass.integer(value), Bits.number((1 << int(count, 16)) + 1, 32)))
        return
    is_negated = False
    if "HI" not in sass.modifiers:
        is_negated = value.startswith("-")  # After the shift, so that subtracting zero carries.
        shifted = sass.integer(value.removeprefix("-")).shifted(int(count, 16))
        shifted = ~shifted if is_negated else shifted
    else:
        low = sass.plain(value)
        high = sass.words.sign_word(low) if "SX32" in sass.modifiers else sass.plain(upper[0])
        shifted = sass.words.shifted_high(low, high, int(count, 16))
        if "SX32" in sass.modifiers and int(count, 16) == 1:  # The sign again, as the upper half of the value itself.
            shifted = high
    _sum(sass, destination, carries, [(shifted, is_negated), sass.addend(addend)])


def _funnel_shift(sass: SassOperands) -> None:
    sass.allow("L", "R", "W", "U32", "S32", "U64", "S64", "HI")
    destination, *sources = sass.operands
    low, count, high = map(sass.plain, sources)
    limit, is_high = _width(sass), "HI" in sass.modifiers
    op = "shl" if "L" in sass.modifiers else "ashr" if sass.among("S32", "S64") else "lshr"
    if "W" in sass.modifiers:
        count = count.cut(0, limit.bit_length() - 1).resized(32)
    if op == "ashr" and is_high and count.value == 31:
        result = sass.words.sign_word(high)
    elif op == "shl" and is_high and count.value is not None and count.value < 32:
        result = sass.words.shifted_high(low, high, count.value)
    elif is_high != (op == "shl"):  # Only one of the words matters.
        result = arithmetic.clamped_shift(op, high if is_high else low, count, 32)
    else:
        result = arithmetic.clamped_shift(op, sass.words.joined(low, high), count, limit).cut(32 if is_high else 0, 32)
    sass.write(destination, result)


def _logic(sass: SassOperands) -> None:
    sass.allow("LUT")
    predicates = sass.take_predicates()
    destination, *sources, table, last = sass.operands
    if len(sources) != 3 or not last.startswith("!") or not last.endswith("PT"):
        raise Unliftable("no model for these operands")
    result = truth_table(int(table, 16), [sass.plain(source) for source in sources])
    sass.write(destination, result)
    for name in predicates:
        sass.set_condition(name, Bits.of(integers.compare("ne", result, Bits.number(0, 32))))


def _predicate_logic(sass: SassOperands) -> None:
    sass.allow("LUT")
    first, second, *sources, table, _ = sass.operands
    if len(sources) != 3 or not second.endswith("PT"):
        raise Unliftable("no model for these operands")
    sass.set_condition(first, truth_table(int(table, 16), [sass.condition(source) for source in sources]))


def _compare(sass: SassOperands) -> None:
    """With EX, of upper halves, given the answer for the lower ones."""
    relation = sass.modifiers[0].lower()
    sass.allow(sass.modifiers[0], "U32", "U64", "S64", "AND", "OR", "XOR", "EX")
    first, second, *sources, other = sass.operands[:5]
    left, right = (sass.plain(source, _width(sass)) for source in sources)
    predicate = arithmetic.integer_predicate(relation, not sass.among("U32", "U64"))
    if "EX" in sass.modifiers:
        answer = _extended_answer(sass, predicate, left, right)
    else:
        answer = Bits.of(integers.compare(predicate, left, right))
        if answer.value is None and left.width == 32:
            sass.state.comparisons[answer.runs] = predicate, left, right
    set_answers(sass, first, second, answer, other)


def _extended_answer(sass: SassOperands, predicate: str, left: Bits, right: Bits) -> Bits:
    below = sass.condition(sass.operands[5])
    lower = sass.state.comparisons.get(below.runs)
    if lower and lower[0] == predicate.replace("s", "u"):
        wholes = sass.words.joined(lower[1], left), sass.words.joined(lower[2], right)
        return Bits.of(integers.compare(predicate, *wholes))
    equal = Bits.of(integers.compare("eq", left, right))
    return equal & below | ~equal & Bits.of(integers.compare(predicate, left, right))


def _extreme(sass: SassOperands) -> None:
    sass.allow("U32", "S32")
    destination, *answers, left, right, picks_least = sass.operands  # From sm_100 on, it can say which it took.
    least = sass.condition(picks_least).value
    if least is None or answers not in ([], ["PT", "PT"]):
        raise Unliftable("no model for these operands")
    op = ("u" if "U32" in sass.modifiers else "s") + ("min" if least else "max")
    sass.write(destination, apply(op, *(integers.term_of(sass.plain(source)) for source in (left, right))))


def _absolute(sass: SassOperands) -> None:
    destination, source = sass.operands
    value = sass.plain(source)
    sass.write(destination, sass.words.choose(integers.sign_of(value), integers.negate(value), value))


def _permute(sass: SassOperands) -> None:
    sass.allow()
    destination, *sources = sass.operands
    low, selectors, high = map(sass.plain, sources)
    sass.write(destination, arithmetic.permuted(low, high, selectors))


def _access_width(sass: SassOperands) -> int:
    if sass.machine.strict:
        sass.allow(*_HINTS, *_WIDTHS)
    return _WIDTHS[sass.among(*_WIDTHS) or "32"]


def _address(sass: SassOperands, operand: str) -> tuple[int, Bits]:
    inside, kind = operand[operand.rindex("[") + 1:-1], sass.opcode[2:]
    if kind == "S":
        return threads.SHARED_SPACE, threads.window_address(sass.machine, threads.SHARED_SPACE, sass.offset(inside))
    if kind != "L":
        return 0, sass.offset(inside, 64)
    address = sass.offset(inside)
    base, offset = integers.base_and_offset(address)
    if base is not None and Bits.of(base).runs == sass.machine.at_entry(STACK).runs:  # A spill.
        return 0, integers.offset_by(Bits.of(sass.machine.stack.base), as_signed(offset, 32))
    if sass.machine.strict:
        raise Unliftable("no model for this access to local memory")
    return threads.LOCAL_SPACE, address


def _alignment(sass: SassOperands, width: int, space: int) -> int:
    """ptxas aligns its own spills."""
    return 1 if sass.opcode in ("LDL", "STL") else threads.alignment_of(width, space)


def _load(sass: SassOperands) -> None:
    (destination, place), width = sass.operands, _access_width(sass)
    if place.startswith("c["):
        bits = sass.plain(place, width)
    else:
        space, address = _address(sass, place)
        bits = sass.machine.load(address, width, space, _alignment(sass, width, space))
    sass.write(destination, extended(bits, max(width, 32), bool(sass.among("S8", "S16"))))


def _store(sass: SassOperands) -> None:
    (place, source), width = sass.operands, _access_width(sass)
    space, address = _address(sass, place)
    bits = sass.plain(source, width)
    if width == 128 and source != "RZ":
        bits = Bits.join(sass.words.joined(pair.cut(0, 32), pair.cut(32, 32)) for pair in bits.split(64))
    sass.machine.store(address, bits, space, _alignment(sass, width, space))


def _atomic_add(sass: SassOperands) -> None:
    sass.allow("E", "ADD", "F32", "F64", "FTZ", "RN", "STRONG", "GPU")
    place, source = sass.operands
    if "ADD" not in sass.modifiers:
        raise Unliftable("no model for this atomic operation")
    type_ = FLOAT if "F32" in sass.modifiers else DOUBLE if "F64" in sass.modifiers else Integer(32)
    threads.atomic_add(sass.machine, _address(sass, place)[1], sass.plain(source, type_.width).read(type_))


def _shuffle(sass: SassOperands) -> None:
    (kind,), (in_range, destination, *sources) = sass.modifiers, sass.operands
    value, lane, limits = map(sass.plain, sources)
    sass.write(destination, sass.words.shuffled(kind.lower(), value, lane, limits))
    sass.set_condition(in_range, sass.machine.opaque(1))


def _barrier(sass: SassOperands) -> None:
    sass.allow("SYNC", "DEFER_BLOCKING")
    if sass.machine.strict and sass.operands != ["0x0"]:
        raise Unliftable("no model for a barrier other than the first")
    threads.barrier(sass.machine)


def _clear_convergence_barrier(sass: SassOperands) -> None:
    """Only where its old state is thrown away."""
    if sass.operands[0] != "RZ":
        raise Unliftable("no model for these operands")


OTHER_INSTRUCTIONS: dict[str, Callable[[SassOperands], None]] = {
    "MOV": _move, "S2R": _special, "S2UR": _special, "CS2R": _special, "R2UR": _move, "SEL": _select,
    "IADD3": _add, "IADD": _add, "VIADD": _add, "IMAD": _multiply_add, "LEA": _shift_add, "SHF": _funnel_shift,
    "LOP3": _logic, "PLOP3": _predicate_logic, "ISETP": _compare, "IMNMX": _extreme, "VIMNMX": _extreme,
    "IABS": _absolute, "PRMT": _permute,
    **dict.fromkeys(("LD", "LDG", "LDS", "LDL", "LDC", "LDCU"), _load),
    **dict.fromkeys(("ST", "STG", "STS", "STL"), _store),
    "RED": _atomic_add, "REDG": _atomic_add, "SHFL": _shuffle, "BAR": _barrier,
    # These only steer the warp or the scheduler.
    "BMOV": _clear_convergence_barrier,
    **dict.fromkeys(("NOP", "BSSY", "BSYNC", "BREAK", "WARPSYNC", "YIELD", "DEPBAR"), lambda sass: None),
}
