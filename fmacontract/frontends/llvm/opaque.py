"""Instructions that are not typed: those without a model and, for `opt`, all that are not arithmetic."""

import re

from fmacontract.frontends.llvm.calls import describe_call
from fmacontract.frontends.llvm.scope import Scope
from fmacontract.frontends.llvm.syntax import CALLS, TERMINATORS, TOKEN, local_names, names_a_type, split_commas
from fmacontract.frontends.llvm.types import NUMBER_TYPE, parse_type
from fmacontract.ir.attributes import ANY_EFFECTS, NO_EFFECTS
from fmacontract.ir.instructions import Opaque
from fmacontract.ir.model import Block, Value
from fmacontract.ir.names import canonical
from fmacontract.ir.types import OTHER, VOID
from semantics.flags import Flags

_LEADING_TYPE = re.compile(rf"\s*(?:(?:atomic|volatile)\s*)*({NUMBER_TYPE})(?!\s*\()")
_WITHOUT_RESULT = (TERMINATORS - CALLS - {"catchswitch"}) | {"store", "fence"}
_WITH_EFFECTS = TERMINATORS | CALLS | {"alloca", "load", "store", "fence", "cmpxchg", "atomicrmw", "va_arg",
                                       "landingpad", "catchpad", "cleanuppad", "udiv", "sdiv", "urem", "srem"}


def opaque_instruction(opcode: str, flags: Flags, body: str) -> Opaque:
    """Its operands are added by `link_opaque`, once every name is known."""
    callee, type_ = None, VOID if opcode in _WITHOUT_RESULT else OTHER
    if opcode in CALLS:
        callee, type_ = describe_call(body)
    elif opcode in ("load", "phi", "freeze") and (number := _LEADING_TYPE.match(body)):
        type_ = parse_type(number[1])
    instruction = Opaque(opcode, type_, (), ANY_EFFECTS if opcode in _WITH_EFFECTS else NO_EFFECTS, flags)
    instruction.detail = callee
    return instruction


def link_opaque(scope: Scope, user: Opaque, body: str) -> None:
    spellings, types, names = local_names(body), scope.context.module.types, scope.names
    if types and any(spelling in types and spelling in names for spelling in spellings):
        tokens = TOKEN.findall(body)
        spellings = [canonical(token) for index, token in enumerate(tokens) if len(token) > 1 and token[0] == "%"
                     and not (canonical(token) in types and names_a_type(user.op, tokens, index))]
    for spelling in spellings:
        named = names.get(spelling)
        if isinstance(named, Value):
            user.operands.append(named)
            named.users.append(user)
        elif named is None and spelling not in types:
            raise scope.undefined(spelling)
        elif isinstance(named, Block) and user.op in TERMINATORS:
            user.block.successors.append(named)
    if scope.context.is_whole:
        user.detail = _form(scope, body)


def _form(scope: Scope, body: str) -> str:
    """Equal for two instructions that differ only in their local operands, also across modules."""
    context = scope.context
    parts = [part for part in split_commas(body) if not part.startswith("!")]
    attachments = context.metadata.qualifiers([part for part in split_commas(body) if part.startswith("!")])
    words = []
    for token in TOKEN.findall(", ".join(parts)):
        if token[0] == "%" and len(token) > 1:
            token = context.types.leading(token)[0].text if canonical(token) in context.module.types else "%"
        elif token in context.groups:
            token = repr(sorted(context.groups[token].items()))
        words.append(token)
    return f"{context.symbols.with_digests(' '.join(words))} {attachments}"
