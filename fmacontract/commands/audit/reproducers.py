"""`--repro`: a small C program for each finding, which shows it on the user's own processor."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from fmacontract.analysis.regions import both_forms, fused_side
from fmacontract.commands.audit.findings import Evidence, Finding
from fmacontract.report.text import counted
from fmacontract.support import files
from fmacontract.support.errors import InputError
from semantics.exact import decode
from semantics.formats import DOUBLE, FLOAT, Format, Type
from semantics.integers import as_signed
from semantics.multiply_adds import parts_of
from semantics.operations import OPERATIONS, PREDICATES
from semantics.terms import Term, ordered

MARK = "/* Written by fmacontract audit --repro."

_FORMATS = {FLOAT: ("float", "f"), DOUBLE: ("double", "")}  # The type, and the suffix of its functions and literals.
_TEMPLATES = {"fadd": "{} + {}", "fsub": "{} - {}", "fmul": "{} * {}", "fdiv": "{} / {}", "fneg": "-{}",
              "fmuladd": "{} * {} + {}", "select": "{} ? {} : {}", "and": "{} & {}", "or": "{} | {}", "xor": "{} ^ {}",
              "fpext": "{}", "fptrunc": "{}", "sitofp": "{}", "uitofp": "{}", "fptosi": "{}", "fptoui": "{}",
              "fptosi_sat": "{}", "fptoui_sat": "{}", "zext": "{}"}
_RELATIONS = {"<": "{0} < {1}", "=": "{0} == {1}", ">": "{0} > {1}", "?": "isunordered({0}, {1})"}
_PROGRAM = """{mark}
 * {place}: {kind}
 * {message}
 *
 *   cc -O2 -march=native -ffp-contract=fast {name} -lm && ./a.out
 *
 * The exit status is 1 if the unfused and fused results differ. */
#include <math.h>
#include <stdio.h>

/* A volatile variable keeps each rounding. */
{unfused}
{fused}
/* Here the compiler decides. */
{as_compiled}
int main(void) {{
{inputs}
  double results[] = {{unfused({arguments}), fused({arguments}), as_compiled({arguments})}};
  printf("unfused:     %.17g\\nfused:       %.17g\\nas compiled: %.17g\\n", results[0], results[1], results[2]);
  return results[0] != results[1];
}}
"""


class _NotInC(Exception):
    """A format or an operation that plain C lacks."""


def write_reproducers(folder: files.Source, findings: Sequence[Finding]) -> list[str]:
    """Gives the notes."""
    programs, notes = {}, []
    for number, finding in enumerate((finding for finding in findings if finding.evidence), 1):
        name = f"{number:02}-{_identifier(finding.function)[:48]}-{finding.kind}.c"
        try:
            programs[Path(folder, name)] = program(finding, name)
        except _NotInC as missing:
            notes.append(f"no program for {finding.place}: plain C has no {missing}")
    if not programs:
        return notes
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make this folder: {error.strerror}", os.fspath(folder)) from None
    for path in programs:
        if os.path.exists(path) and not files.read(path).data.startswith(MARK.encode()):
            raise InputError("--repro would overwrite this file, which it did not write", str(path))
    for path, text in programs.items():
        files.write(path, text)
    return [f"wrote {counted(len(programs), 'program')} to {os.fspath(folder)}", *notes]


def program(finding: Finding, name: str) -> str:
    assert finding.evidence is not None
    inquiry = finding.evidence.inquiry
    written, changed = both_forms(inquiry.rows)
    root = written[inquiry.observed]
    inputs = _named_inputs(finding.evidence, written, root)
    names = {term: name for term, (name, _) in inputs.items()}
    declarations = [f"  volatile {_type(term.type)} {name} = {_literal(term.type, bits)};"
                    for term, (name, bits) in inputs.items()]
    return _PROGRAM.format(
        mark=MARK, place=_in_comment(finding.place), kind=finding.kind, message=_in_comment(finding.message), name=name,
        unfused=_function("unfused", root, names), fused=_function("fused", changed[inquiry.observed], names),
        as_compiled=_function("as_compiled", root, names, may_fuse=True), inputs="\n".join(declarations),
        arguments=", ".join(names.values()))


def _named_inputs(evidence: Evidence, written: Sequence[Term], root: Term) -> dict[Term, tuple[str, int]]:
    """A suffix keeps the user's names apart from each other and from C's."""
    used = set(ordered([root]))
    pairs = zip((term for term in written if term.op == "input"), evidence.inputs, strict=True)
    return {term: (f"{_identifier(name)}_{number}", bits) for number, (term, (name, bits)) in enumerate(pairs)
            if term in used}


def _function(name: str, root: Term, parameters: dict[Term, str], may_fuse: bool = False) -> str:
    names = dict(parameters)
    lines = [f"static double {name}({', '.join(f'{_type(term.type)} {name}' for term, name in parameters.items())}) {{"]

    def define(type_: Type, expression: str) -> str:
        lines.append(f"  {'' if may_fuse else 'volatile '}{_type(type_)} t{len(lines)} = {expression};")
        return f"t{len(lines) - 1}"

    for term in ordered([root]):
        operands = [names[arg] for arg in term.args]
        if term.op == "constant":
            names[term] = f"({_literal(term.type, term.detail)})"
        elif term.op == "fmuladd" and not may_fuse:
            names[term] = define(term.type, f"{define(term.type, ' * '.join(operands[:2]))} + {operands[2]}")
        elif term.op != "input":
            side = fused_side(term) if may_fuse and len(operands) == 2 else None
            if side is not None and term.args[side].op == "fmul" and parts_of(term, side):
                operands[side] = " * ".join(names[factor] for factor in term.args[side].args)
            names[term] = define(term.type, _expression(term, operands))
    return "\n".join([*lines, f"  return {names[root]};", "}", ""])


def _expression(term: Term, operands: Sequence[str]) -> str:
    if term.op == "fcmp":
        return " || ".join(_RELATIONS[outcome] for outcome in PREDICATES[term.detail]).format(*operands) or "0"
    if term.op in _TEMPLATES:
        return _TEMPLATES[term.op].format(*operands)
    suffix = _FORMATS.get(term.args[0].type, ("", ""))[1] if isinstance(term.args[0].type, Format) else ""
    if term.op == "rsqrt":
        return f"1 / sqrt{suffix}({operands[0]})"
    if not OPERATIONS[term.op].c:
        raise _NotInC(term.op)
    return f"{OPERATIONS[term.op].c[0]}{suffix}({', '.join(operands)})"


def _type(type_: Type) -> str:
    if not isinstance(type_, Format):
        return "long long"
    if type_ not in _FORMATS:
        raise _NotInC(str(type_))
    return _FORMATS[type_][0]


def _literal(type_: Type, bits: int) -> str:
    if not isinstance(type_, Format):
        return f"{as_signed(bits, type_.width) if type_.width > 1 else bits}LL"
    text = float(decode(type_, bits)).hex()
    if "x" not in text:
        return text.replace("inf", "INFINITY").replace("nan", "NAN")
    return re.sub(r"\.?0*p", "p", text) + ("f" if _type(type_) == "float" else "")


def _identifier(name: str) -> str:
    word = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")
    return word if word[:1].isalpha() else f"v{word}"


def _in_comment(text: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text).replace("*/", "* /").replace("/*", "/ *")
