"""IR for the combiner's tests: written by hand, or generated from a seed."""

import random
import re

from fmacontract import optimize

FLUSH = {"denormal_fp_math": "preserve-sign"}
SUFFIXES = {"half": "f16", "bfloat": "bf16", "float": "f32", "double": "f64"}


def function(body, type_="float", attributes="", name="f"):
    """`body` has instructions separated by `;`, with T for the type. Undefined names are parameters (those from h
    to k are half), and each value that starts with r is stored."""
    lines = [re.sub(r"\bT\b", type_, line.strip()) for line in body.split(";")]
    defined = dict(re.findall(r"%(\w+) = (.*)", "\n".join(lines)))
    free = dict.fromkeys(name for name in re.findall(r"(?<!label )%(\w+)", body) if name not in defined)
    parameters = "".join(f", {'half' if name in 'hijk' else type_} %{name}" for name in free)
    stores = [f"store volatile {text.partition(' to ')[2] or type_} %{name}, ptr addrspace(1) %out"
              for name, text in defined.items() if name.startswith("r")]
    return "\n  ".join([f"define void @{name}(ptr addrspace(1) %out{parameters}) {attributes} {{", *lines, *stores,
                        "ret void"]) + "\n}\n"


def formulas(body, type_="float", **options):
    """What each rewrite of the function gives."""
    return [rewrite.after for rewrite in optimize(function(body, type_), **options)]


def counts(text):
    """How many fma, mad, and multiplies or adds."""
    return tuple(len(re.findall(pattern, text))
                 for pattern in (r"call .*@llvm\.fma\.", r"call .*fmad\.ftz", r"= f(?:add|sub|mul) "))


def shared_products(rng, flags=("contract",) * 4 + ("",)):
    """Products of distinct arguments, shared among sums: (name, op, flags, left, right) for each."""
    products = [(f"p{i}", "fmul", rng.choice(flags), f"x{i}", f"y{i}") for i in range(rng.randint(2, 5))]
    sums, pairs = [], set()
    for i in range(rng.randint(2, 6)):
        names = [node[0] for node in products]
        pair = [rng.choice(names), rng.choice(names * 2 + [node[0] for node in sums] + [f"z{i}"])]
        if pair[0] != pair[1] and frozenset(pair) not in pairs:
            pairs.add(frozenset(pair))
            sums.append((f"r{i}", rng.choice(("fadd", "fadd", "fsub")), rng.choice(flags), *rng.sample(pair, 2)))
    used = {name for pair in pairs for name in pair}
    return [node for node in products if node[0] in used] + sums if sums else shared_products(rng, flags)


def rendered(nodes, name="f", type_="float"):
    return function("; ".join(f"%{n} = {op} {flags} T %{a}, %{b}" for n, op, flags, a, b in nodes), type_, name=name)


def tangle(rng, name, type_, flag_choices):
    """Any operation on any earlier value, so that products feed products, signs and each other's sums."""
    values, lines = ["%a", "%b", "%c"], []
    for i in range(rng.randint(3, 8)):
        op = rng.choice(["fmul"] * 5 + ["fadd"] * 3 + ["fsub"] * 2 + ["fneg", "fabs", "fmuladd", "fma"])
        flags = rng.choice(flag_choices)
        x, z = rng.choice(values[-3:]), rng.choice(values)
        y = rng.choice(values * 3 + ["1.0", "-1.0", "2.0", "3.0"])
        x, y = rng.sample([x, y], 2) if op in ("fadd", "fsub") else (x, y)
        operands = {"fabs": f"T {x}", "fma": f"T {x}, T {y}, T {z}", "fmuladd": f"T {x}, T {y}, T {z}"}
        text = (f"call {flags} T @llvm.{op}.{SUFFIXES[type_]}({operands[op]})" if op in operands
                else f"fneg T {x}" if op == "fneg" else f"{op} {flags} T {x}, {y}")
        values.append(f"%v{i}")
        lines.append(f"%v{i} = {text}")
    body = "; ".join(lines)
    for value in values[3:]:
        if body.count(value) == 1 or rng.random() < 0.15:
            body = body.replace(value, "%r" + value[2:])
    return function(body, type_, name=name)


def tangled_module(seed, functions, type_="float", flag_choices=("contract", "contract", "contract", "")):
    rng = random.Random(seed)
    return "".join(tangle(rng, f"f{i}", type_, flag_choices) for i in range(functions))
