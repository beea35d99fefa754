"""Functions written as Python expressions: LLVM IR for the commands, and callable on numpy arrays."""

import inspect
from collections.abc import Callable
from html import escape
from numbers import Real
from typing import Any, NoReturn, overload

from fmacontract.frontends.llvm.arithmetic import INTRINSICS
from fmacontract.frontends.llvm.constants import spell_scalar
from fmacontract.frontends.llvm.printing import declaration, operation_text
from fmacontract.ir.modes import Modes
from fmacontract.ir.names import spelled
from fmacontract.ir.types import value_type
from fmacontract.support.errors import InputError
from semantics.environment import STATIC_ROUNDINGS, Environment, Rounding
from semantics.flags import FAST, NO_FLAGS
from semantics.formats import BOOL, DOUBLE, FLOAT, FORMATS, Format
from semantics.literals import parse_number
from semantics.multiply_adds import every_site, with_fused
from semantics.operations import OPERATIONS
from semantics.terms import Term, apply, comparison, constant, ordered, transform, variable

FormatSpec = str | tuple[int, int]  # A name, or (exponent bits, precision).

_UFUNCS = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv", "negative": "fneg", "sqrt": "sqrt",
           "absolute": "fabs", "fabs": "fabs", "floor": "floor", "ceil": "ceil", "trunc": "ftrunc", "rint": "roundeven",
           "minimum": "minimum", "maximum": "maximum", "fmin": "minnum", "fmax": "maxnum", "copysign": "copysign"}
_PREDICATES = {"less": "olt", "less_equal": "ole", "greater": "ogt", "greater_equal": "oge", "equal": "oeq",
               "not_equal": "une"}
_CALLS = {in_numpy: in_numpy.replace("arc", "a") for in_numpy in (
    "exp", "exp2", "expm1", "sinh", "cosh", "log", "log2", "log10", "log1p", "arccos", "arcsin", "arccosh", "arctanh",
    "arctan", "sin", "cos", "tan", "tanh")}
_C_SUFFIXES = {"double": "", "float": "f", "half": "_f16", "bfloat": "_bf16"}
_FLAGGED = ("fadd", "fsub", "fmul", "fdiv", "fma", "fmuladd")


def _operator(op: str, reflected: bool = False) -> Callable[["Expression", Any], "Expression"]:
    return lambda self, other: _operation(op, other, self) if reflected else _operation(op, self, other)


class Expression:
    """What a function's arguments are while it is being traced."""

    def __init__(self, term: Term) -> None:
        self.term = term

    __add__, __radd__ = _operator("fadd"), _operator("fadd", reflected=True)
    __sub__, __rsub__ = _operator("fsub"), _operator("fsub", reflected=True)
    __mul__, __rmul__ = _operator("fmul"), _operator("fmul", reflected=True)
    __truediv__, __rtruediv__ = _operator("fdiv"), _operator("fdiv", reflected=True)
    __lt__, __le__, __gt__, __ge__ = _operator("olt"), _operator("ole"), _operator("ogt"), _operator("oge")
    __eq__, __ne__ = _operator("oeq"), _operator("une")  # type: ignore[assignment]
    __and__, __or__ = _operator("and"), _operator("or")

    def __neg__(self) -> "Expression":
        return _operation("fneg", self)

    def __abs__(self) -> "Expression":
        return _operation("fabs", self)

    def __invert__(self) -> "Expression":
        return _operation("xor", self, Expression(constant(BOOL, 1)))

    def __pow__(self, exponent: object) -> "Expression":
        if exponent != 2:
            raise TypeError("only x**2 is one operation; write other powers as products, in the order that you mean")
        return self * self

    def __bool__(self) -> NoReturn:
        raise TypeError("a traced value cannot steer `if`, `min` or `max`; use np.where, np.minimum or np.maximum")

    def __float__(self) -> NoReturn:
        raise TypeError("a traced value is not a number yet; use numpy's function (np.sqrt) in place of math's")

    def astype(self, format: FormatSpec) -> "Expression":
        source, result = self.term.format, _format(format)
        if source == result:
            return self
        if not (result.holds(source) or source.holds(result)):
            return self.astype("double").astype(format)
        return Expression(apply("fpext" if result.holds(source) else "fptrunc", self.term, to=result))

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **options: Any) -> "Expression":
        name = ufunc.__name__
        if method != "__call__" or options or name not in _UFUNCS | _PREDICATES | _CALLS:
            raise TypeError(f"np.{name} cannot be traced; these can: where, {', '.join([*_UFUNCS, *_CALLS])}")
        return _operation((_UFUNCS | _PREDICATES | _CALLS)[name], *args)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> "Expression":
        if function.__name__ != "where" or len(args) != 3 or not isinstance(args[0], Expression):
            raise TypeError(f"np.{function.__name__} cannot be traced; np.where(condition, a, b) can")
        if args[0].term.type != BOOL:
            raise TypeError("np.where needs a comparison as its condition")
        inputs = (term.format for term in ordered([args[0].term]) if isinstance(term.type, Format))
        return Expression(apply("select", args[0].term, *_operands(args[1:], next(inputs))))


def _operands(values: tuple[Any, ...], default: Format | None = None) -> list[Term]:
    types = list(dict.fromkeys(value.term.type for value in values if isinstance(value, Expression)))
    type_ = types.pop(0) if types else default
    if type_ is None:
        raise TypeError("this operation works on the arguments of a fmacontract.function")
    if types:
        raise TypeError(f"an operation mixes {type_} and {types.pop()}; convert one with .astype")
    if not all(isinstance(value, Expression) or (isinstance(value, Real) and type_ != BOOL) for value in values):
        raise TypeError("an operand must be a traced value or a single number")
    return [value.term if isinstance(value, Expression) else _number(type_, value) for value in values]


def _number(fmt: Any, value: Any) -> Term:
    return constant(fmt, parse_number(fmt, str(value) if type(value) is int else float(value).hex()))


def _operation(op: str, *values: Any) -> Expression:
    operands = _operands(values)
    if (operands[0].type == BOOL) != (op in ("and", "or", "xor")):
        raise TypeError("&, | and ~ take comparisons, and arithmetic takes numbers")
    if op in _PREDICATES.values():
        return Expression(comparison("fcmp", op, operands[0], operands[1]))
    return Expression(apply(op, *operands))


def fma(a: Any, b: Any, c: Any) -> Expression:
    """a*b + c, rounded once. For use inside a `function`."""
    return _operation("fma", a, b, c)


def mad(a: Any, b: Any, c: Any) -> Expression:
    """a*b + c, rounded twice, with every subnormal flushed. For use inside a `function`."""
    return _operation("mad", a, b, c)


def _format(spec: FormatSpec) -> Format:
    try:
        fmt = FORMATS[spec] if isinstance(spec, str) else Format(*spec)
    except (KeyError, TypeError, ValueError):
        expected = f"{', '.join(FORMATS)} or (exponent bits, precision)"
        raise InputError(f"unknown format {spec!r}: expected {expected}") from None
    if not DOUBLE.holds(fmt):
        raise InputError(f"arrays cannot hold {fmt}: the widest format is double")
    return fmt


class TracedFunction(str):
    """The function's LLVM IR, so every command takes it. Calling it evaluates it bit-exactly on arrays."""

    body: Callable[..., Any]
    default_format: Format

    def __call__(self, *args: Any, fused: bool = False, format: FormatSpec | None = None, rounding: str = "rn",
                 denormal_fp_math: str | None = None, denormal_fp_math_f32: str | None = None, **named: Any) -> Any:
        """The result as written or, with `fused`, with every multiply-add fused; as float64, whatever the format.

        The arguments broadcast, and are first rounded to the nearest value of the format.
        """
        import numpy as np

        from semantics.arrays import evaluate_arrays, round_array

        if rounding not in STATIC_ROUNDINGS:
            raise InputError(f"unknown rounding '{rounding}': expected {', '.join(STATIC_ROUNDINGS)}")
        mode = Modes(False, denormal_fp_math=denormal_fp_math, denormal_fp_math_f32=denormal_fp_math_f32).default()
        environment = Environment(mode.environment.denormal, mode.environment.denormal_f32, Rounding(rounding))
        if any(len(environment.mode(fmt).cases()) > 1 for fmt in (FLOAT, DOUBLE)):
            raise InputError("a dynamic mode has no single result: name ieee, preserve-sign or positive-zero")
        fmt = self.default_format if format is None else _format(format)
        root = _traced(self.body, fmt)
        root = with_fused([root], every_site([root]) if fused else {})[0]
        given = inspect.signature(self.body).bind(*args, **named)
        given.apply_defaults()
        inputs = {name: round_array(fmt, value) for name, value in given.arguments.items()}
        (result,) = evaluate_arrays([root], inputs, environment)
        return result.astype(bool if root.type == BOOL else np.float64)[()]

    def _repr_html_(self) -> str:
        return f"<pre>{escape(self)}</pre>"


@overload
def function(body: Callable[..., Any], *, format: str = ..., flags: str = ...,
             name: str | None = ...) -> TracedFunction: ...


@overload
def function(*, format: str = ..., flags: str = ...,
             name: str | None = ...) -> Callable[[Callable[..., Any]], TracedFunction]: ...


def function(body: Callable[..., Any] | None = None, *, format: str = "float", flags: str = "contract",
             name: str | None = None) -> Any:
    """Trace a Python function of numbers; also a decorator. `flags` go on each arithmetic operation."""
    if body is None:
        return lambda later: function(later, format=format, flags=flags, name=name)
    words = frozenset(flags.replace(",", " ").split())
    if unknown := words - FAST - {"fast"}:
        raise InputError(f"unknown flag '{min(unknown)}': expected fast, {', '.join(sorted(FAST))}")
    fmt, chosen = _format(format), FAST if "fast" in words else words
    root = transform([_traced(body, fmt)], lambda t, args: t.rebuilt(args, chosen if t.op in _FLAGGED else NO_FLAGS))[0]
    name = name or getattr(body, "__name__", "f").replace("<lambda>", "f")
    result = TracedFunction(_module_text(name, list(inspect.signature(body).parameters), fmt, root))
    result.body, result.default_format = body, fmt
    return result


def _traced(body: Callable[..., Any], fmt: Format) -> Term:
    parameters = inspect.signature(body).parameters.values()
    if not parameters or any(p.kind not in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) for p in parameters):
        raise TypeError("a function needs at least one parameter, and only plain positional ones")
    result = body(*(Expression(variable(parameter.name, fmt)) for parameter in parameters))
    if not isinstance(result, Expression | Real):
        raise TypeError(f"a function must return one value, not {type(result).__name__}")
    return _operands((result,), fmt)[0]


def _module_text(name: str, parameters: list[str], fmt: Format, root: Term) -> str:
    texts: dict[Term, str] = {}
    lines: list[str] = []
    declarations: dict[str, None] = {}
    prefix = "t"
    while any(parameter.startswith(prefix) and parameter[len(prefix):].isdigit() for parameter in parameters):
        prefix += "t"
    for term in ordered([root]):
        if isinstance(term.type, Format) and term.type not in FORMATS.values():
            raise InputError(f"LLVM has no type for {term.type}; pass that format when you call the function")
        if not term.args:
            texts[term] = spelled("%", term.detail) if term.op == "input" else spell_scalar(term.type, term.detail)
            continue
        type_ = value_type(term.type)
        if OPERATIONS[term.op].library:
            callee = f"{type_} @{term.op}{_C_SUFFIXES[str(type_)]}"
            text = f"call {callee}({type_} {texts[term.args[0]]})"
            declarations[f"declare {callee}({type_})"] = None
        else:
            operands = [(value_type(arg.type), texts[arg]) for arg in term.args]
            text = operation_text(term.op, type_, operands, term.flags, term.detail)
            if term.op in INTRINSICS:
                declarations[declaration(term.op, type_, tuple(given for given, _ in operands))] = None
        texts[term] = f"%{prefix}{len(lines)}"
        lines.append(f"  {texts[term]} = {text}")
    header = ", ".join(f"{fmt} {spelled('%', parameter)}" for parameter in parameters)
    return "\n".join([f"define {root.type} {spelled('@', name)}({header}) {{", *lines,
                      f"  ret {root.type} {texts[root]}", "}", *declarations, ""])
