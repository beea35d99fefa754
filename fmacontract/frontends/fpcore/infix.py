"""A real function as C or Python would spell it, such as `exp(x) - 1`, read with FPCore's operations."""

import ast
import re

from fmacontract.frontends.fpcore.expressions import Scope, Unmodelled, real_term
from fmacontract.frontends.fpcore.numbers import is_constant_name
from fmacontract.frontends.fpcore.sexpressions import MAX_NESTING, Sexpr
from fmacontract.support.errors import InputError
from semantics.terms import Term

_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "pow"}
_SYNONYMS = {"abs": "fabs", "ln": "log", "min": "fmin", "max": "fmax"}
_ATOM = re.compile(r"0[xX][\da-fA-F.]+(?:[pP][+-]?\d+)?|\.?\d[\d.]*(?:[eE][+-]?\d+)?|%[\w.]+|[^\W\d][\w.]*(?:\[\d+\])?")


def read_infix(text: str, scope: Scope, option: str) -> Term:
    atoms: list[str] = []

    def placeholder(atom: re.Match[str]) -> str:
        """Python would round a number, and refuses some names."""
        atoms.append(atom[0].removeprefix("%"))
        return f" _{len(atoms) - 1} "

    source = _ATOM.sub(placeholder, text).replace("^", "**").strip()
    if len(re.findall(r"[-+*/(]", source)) > MAX_NESTING:
        raise InputError(f"{option} has more operations than the limit of {MAX_NESTING}")
    try:
        return real_term(_prefix(ast.parse(source, mode="eval").body, atoms, scope), scope)
    except Unmodelled as unknown:
        problem = f"there is no function {unknown.what}"
    except InputError as error:
        problem = f"{error.message}; the inputs are {', '.join(list(scope)[:20]) or 'none'}"
    except (SyntaxError, ValueError):
        problem = "expected numbers, inputs, + - * / ** and functions, as in exp(x) - 1"
    raise InputError(f"{option} '{text}': {problem}")


def _prefix(tree: ast.expr, atoms: list[str], scope: Scope) -> Sexpr:
    match tree:
        case ast.Name(id=name):
            return Sexpr("", 1, 1, _spelling(atoms[int(name[1:])], scope))
        case ast.UnaryOp(op=ast.UAdd()):
            return _prefix(tree.operand, atoms, scope)
        case ast.UnaryOp(op=ast.USub()):
            head, operands = "-", [tree.operand]
        case ast.BinOp() if type(tree.op) in _OPERATORS:
            head, operands = _OPERATORS[type(tree.op)], [tree.left, tree.right]
        case ast.Call(func=ast.Name(id=name), keywords=[]):
            head, operands = atoms[int(name[1:])], tree.args
        case _:
            raise SyntaxError
    items = [_prefix(operand, atoms, scope) for operand in operands]
    return Sexpr("", 1, 1, items=[Sexpr("", 1, 1, _SYNONYMS.get(head, head)), *items])


def _spelling(name: str, scope: Scope) -> str:
    """`pi` and `M_PI` are FPCore's `PI`."""
    constant = name.upper().removeprefix("M_")
    return constant if name not in scope and is_constant_name(constant) else name
