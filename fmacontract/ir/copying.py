"""A function's graph, copied so that the combiner can try its rewrites without changing the original."""

from dataclasses import replace

from fmacontract.ir.model import Block, Function, Instruction, Parameter, Value


def copy_for_rewriting(function: Function) -> tuple[Function, dict[Value, Value]]:
    """The copy, and the original of each of its values. Only arithmetic keeps all that it had."""
    copy = replace(function, parameters=[], blocks=[], names=dict(function.names))
    copies: dict[Value, Value] = {}
    for parameter in function.parameters:
        copy.parameters.append(Parameter(parameter.spelling, parameter.type, parameter.text, parameter.attributes))
        copies[parameter] = copy.parameters[-1]
    blocks = {block: Block(block.spelling, copy) for block in function.blocks}
    for block, twin in blocks.items():
        twin.successors = [blocks[successor] for successor in block.successors]
        twin.instructions = [Instruction(old.spelling, old.op, old.type, old.operands, twin, old.start, old.end,
                                         old.flags, old.detail, old.is_arithmetic) for old in block.instructions]
        copies.update(zip(block.instructions, twin.instructions, strict=True))
    copy.blocks = list(blocks.values())
    for instruction in copy.instructions():
        operands = instruction.operands = instruction.operands.copy()
        for place, operand in enumerate(operands):
            if operand in copies:
                operands[place] = copied = copies[operand]
                copied.users.append(instruction)
    return copy, dict(zip(copies.values(), copies, strict=True))
