"""Where a warp may have come apart, BRA.DIV leads to a slower copy of the shuffles that follow it."""

from collections.abc import Sequence

from fmacontract.machine.listings import Line
from fmacontract.machine.nvidia.sass.architecture import is_conditional, target_of
from fmacontract.machine.nvidia.sass.operands import parse_sass_line


def without_divergence(lines: Sequence[Line]) -> list[Line]:
    """Without those branches, and without the copies."""
    kept = [line for line in lines if "BRA.DIV" not in line.text]
    if len(kept) == len(lines):
        return kept
    statements = [parse_sass_line(line.text) for line in kept]
    if any(statement.opcode.startswith(("BRX", "JMX")) for statement in statements):
        return kept
    labels = {line.text[:-1]: index for index, line in enumerate(kept) if line.text.endswith(":")}
    reached, waiting = set(), [0]
    while waiting:
        index = waiting.pop()
        if index in reached or index >= len(kept):
            continue
        reached.add(index)
        statement = statements[index]
        if statement.opcode == "BRA":
            waiting.append(labels.get(target_of(statement) or "", index))
        if statement.opcode not in ("BRA", "EXIT", "RET") or is_conditional(statement):
            waiting.append(index + 1)
    return [kept[index] for index in sorted(reached)]
