"""Random expressions over float, double and integers, and rewrites of them that are legal or not by chance."""

from dataclasses import dataclass, replace

PARAMETERS = {"a": "float", "b": "float", "d": "double", "i": "i32"}
WORD = {"float": "i32", "double": "i64"}
SIGN = {"float": 1 << 31, "double": 1 << 63}
FLOATS = {"+0": 0, "-0": 0x80000000, "1": 0x3F800000, "-1": 0xBF800000, "2": 0x40000000, "0.5": 0x3F000000,
          "inf": 0x7F800000, "tiny": 1, "nan": 0x7FC00000, "-nan": 0xFFC00000, "mask": 0xFFFFFFFF, "snan": 0x7FA00000}
NANS = [bits for bits in FLOATS.values() if bits & 0x7FFFFFFF > 0x7F800000]
EXTREMES = ("minnum", "maxnum", "minimum", "maximum", "minimumnum", "maximumnum")
ROUNDERS = ("floor", "ceil", "trunc", "round", "roundeven", "rint", "nearbyint")
# Each may give any of several NaNs.
ARITHMETIC = ("fadd", "fsub", "fmul", "fdiv", "frem", "sqrt", "fma", "canonicalize", "ldexp", "fpext", "fptrunc",
              *EXTREMES, *ROUNDERS)
PREDICATES = {"olt": "uge", "ole": "ugt", "oeq": "une", "uno": "ord", "ogt": "ule"}
PREDICATES |= {opposite: predicate for predicate, opposite in PREDICATES.items()}
MAX_ARITHMETIC = 4


@dataclass(frozen=True, eq=False)
class Expression:
    op: str  # An instruction or intrinsic; "parameter" or "constant"; or "branch", "memory" or "slots".
    type: str
    args: tuple = ()
    detail: object = None


def parts(root):
    """Operands first."""
    return list(dict.fromkeys([*(part for arg in root.args for part in parts(arg)), root]))


def new(op, *args, to=None, detail=None):
    return Expression(op, to or args[-1].type, args, detail)


def literal(type_, value):
    """A float or a double is given by a name in FLOATS, or by float's bits."""
    return Expression("constant", type_, detail=FLOATS.get(value, value))


def test(predicate, a, b):
    return new("fcmp" if a.type in WORD else "icmp", a, b, to="i1", detail=predicate)


def bits_of(x):
    return new("bitcast", x, to=WORD[x.type])


def _may_be_dropped(x):
    """LLVM may drop a canonicalize whose operand it knows to come from arithmetic, and how far it looks is open."""
    below = parts(x)[:-1]
    return x.op == "canonicalize" and x.args[0].op not in ARITHMETIC and any(part.op in ARITHMETIC for part in below)


class Generator:
    def __init__(self, rng):
        self.rng, self.made = rng, []

    def pair(self):
        while True:
            self.made = []
            source = self.grow(self.rng.choice(("float", "float", "float", "double", "i32", "i32", "i1")),
                               self.rng.choice((1, 2, 2, 3)))
            target = self.rewritten(source)
            source, target = (target, source) if self.rng.random() < 0.4 else (source, target)
            counts = [sum(part.op in ARITHMETIC for part in parts(side)) for side in (source, target)]
            is_clear = not any(map(_may_be_dropped, parts(source) + parts(target)))
            if max(counts) <= MAX_ARITHMETIC and source is not target and is_clear:
                return source, target

    def grow(self, type_, depth):
        rng = self.rng
        earlier = [x for x in self.made if x.type == type_]
        if earlier and rng.random() < 0.15:
            return rng.choice(earlier)
        if depth <= 0 and type_ != "i1":
            return self.leaf(type_)
        grower = {"i1": self.truth, "i32": self.integer}.get(type_, self.floating)
        self.made.append(grower(type_, lambda of=type_: self.grow(of, rng.choice((depth - 1, depth - 1, 0)))))
        return self.made[-1]

    def leaf(self, type_):
        rng = self.rng
        if rng.random() < 0.25:
            return literal(type_, rng.choice(list(FLOATS) if type_ in WORD else (0, 1, 3, 0x7FFFFFFF, 0x80000000)))
        return Expression("parameter", type_, detail=rng.choice([n for n, t in PARAMETERS.items() if t == type_]))

    def floating(self, type_, part):
        rng, other = self.rng, "double" if type_ == "float" else "float"
        return rng.choices([
            lambda: new(rng.choice(("fadd", "fsub", "fmul", "fmul", "fdiv")), part(), part()),
            lambda: new(rng.choice(("fneg", "fabs")), part()),
            lambda: new("select", part("i1"), literal(type_, rng.choice(NANS)), part()),
            lambda: new("copysign", part(), part()),
            lambda: new(rng.choice(("select", "branch")), part("i1"), part(), part()),
            lambda: new(rng.choice(EXTREMES + EXTREMES[:2]), part(), part()),
            lambda: new(rng.choice((*ROUNDERS, "sqrt", "sqrt", "canonicalize")), part()),
            lambda: new("fpext" if type_ == "double" else "fptrunc", part(other), to=type_),
            lambda: new(rng.choice(("sitofp", "uitofp")), part("i32"), to=type_),
            lambda: new(rng.choice(("bitcast", "memory")), part("i32"), to=type_) if type_ == "float" else part(),
            lambda: new("fma", part(), part(), part()),
            lambda: rng.choice((new("ldexp", part(), part("i32"), to=type_), new("frem", part(), part()))),
            lambda: new("slots", part("i1"), part(), part()),
        ], (12, 6, 1, 2, 4, 3, 2, 2, 1, 2, 1, 1, 1))[0]()

    def integer(self, type_, part):
        rng = self.rng
        return rng.choices([
            lambda: new(rng.choice(("bitcast", "bitcast", "memory")), part("float"), to=type_),
            lambda: new(rng.choice(("and", "or", "xor", "add", "smin", "umax")), part(), part()),
            lambda: new("lshr", part(), literal(type_, rng.choice((1, 22, 31)))),
            lambda: new(rng.choice(("fptosi", "fptosi.sat", "fptoui.sat")), part("float"), to=type_),
            lambda: new("select", part("i1"), part(), part()),
        ], (8, 3, 2, 2, 1))[0]()

    def truth(self, type_, part):
        rng, x = self.rng, part("float")
        return rng.choices([
            lambda: test(rng.choice(list(PREDICATES)), x, rng.choice((x, literal("float", "+0"), self.leaf("float")))),
            lambda: new("is.fpclass", x, to="i1", detail=rng.choice((1, 2, 3, 96, 504, rng.randrange(1024)))),
            lambda: test(rng.choice(("slt", "eq")), bits_of(x), self.leaf("i32")),
        ], (5, 2, 1))[0]()

    def rewritten(self, root):
        for _ in range(self.rng.choice((1, 1, 2))):
            place = self.rng.choice([part for part in parts(root) if part.args or part is root or part.detail in NANS])
            general = list(self.of_any(place))
            special = [*self.of_arithmetic(place), *self.of_signs(place), *self.of_choices(place)]
            changed = {place: self.rng.choice(special if special and self.rng.random() < 0.7 else general)}
            for part in parts(root):
                args = tuple(changed[arg] for arg in part.args)
                changed.setdefault(part, part if args == part.args else replace(part, args=args))
            root = changed[root]
        return root

    def of_any(self, x):
        if x.type == "i1":
            yield new("select", x, literal("i1", 1), literal("i1", 0))
            return
        yield new("memory", x)
        if x.type in WORD:
            yield from (new(op, x, literal(x.type, unit)) for op, unit in (("fmul", "1"), ("fadd", "-0")))
            yield from (new("fneg", new("fneg", x)), new("bitcast", bits_of(x), to=x.type), new("canonicalize", x))
            yield new("select", test("uno", x, x), literal(x.type, self.rng.choice(NANS)), x)
        if x.type == "float":
            yield new("fptrunc", new("fpext", x, to="double"), to="float")

    def of_arithmetic(self, x):
        op, args = x.op, x.args
        if op == "constant" and x.type in WORD:
            yield literal(x.type, self.rng.choice(NANS))
        if op in ("fadd", "fmul", "fma", *EXTREMES):
            yield replace(x, args=(args[1], args[0], *args[2:]))
        if op in ("fadd", "fsub"):
            yield new("fsub" if op == "fadd" else "fadd", args[0], new("fneg", args[1]))
        if op in ARITHMETIC:
            yield from (arg for arg in args if arg.type == x.type and any(a.op == "constant" for a in args))
        if op in EXTREMES:
            yield replace(x, op=self.rng.choice([other for other in EXTREMES if other[:3] == op[:3]]))
            yield new("select", test("uno", args[0], args[0]), args[1], x)
        if op in ROUNDERS:
            yield from (replace(x, op=self.rng.choice(ROUNDERS)), new(op, x), new("fneg", new(op, new("fneg", *args))))

    def of_signs(self, x):
        op, args = x.op, x.args
        if op in ("fneg", "fabs"):
            inner, sign = args[0], SIGN[x.type]
            logic, mask = ("xor", sign) if op == "fneg" else ("and", sign - 1)
            yield new("bitcast", new(logic, bits_of(inner), literal(WORD[x.type], mask)), to=x.type)
            yield inner
            if inner.op in ("fmul", "fdiv", "fpext", "fptrunc"):
                rest = inner.args[1:] if op == "fneg" else tuple(new(op, arg) for arg in inner.args[1:])
                yield from [replace(inner, args=(new(op, inner.args[0]), *rest))] * 3
        if op == "fneg":
            yield from (new("fsub", literal(x.type, "-0"), *args), new("fmul", *args, literal(x.type, "-1")))
        if op == "fabs":
            zero = literal(x.type, "+0")
            yield new("copysign", *args, zero)
            yield new("select", test("slt", bits_of(*args), literal(WORD[x.type], 0)), new("fneg", *args), *args)
            yield new("select", test("ole", *args, zero), new("fsub", zero, *args), *args)
        if op == "copysign":
            size = new("fabs", args[0])
            negative = test("slt", bits_of(args[1]), literal(WORD[x.type], 0))
            yield from (new("select", negative, new("fneg", size), size), replace(x, args=(size, args[1])))

    def of_choices(self, x):
        op, args = x.op, x.args
        if op in ("select", "branch", "slots"):
            yield replace(x, op=self.rng.choice(("select", "branch", "slots")) if x.type in WORD else "select")
            if args[0].op == "fcmp":
                opposite = replace(args[0], detail=PREDICATES[args[0].detail])
                yield from (replace(x, args=(opposite, args[2], args[1])), args[2])
        if op in ("bitcast", "memory") and x.type != args[0].type:
            yield replace(x, op="memory" if op == "bitcast" else "bitcast")
        if op == "is.fpclass":
            yield from (replace(x, detail=x.detail ^ 1 << self.rng.randrange(10)), test("uno", *args, *args))
            yield replace(x, args=(new("fabs", *args),))
        if op == "fptosi":
            yield replace(x, op="fptosi.sat")
