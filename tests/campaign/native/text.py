"""An expression as LLVM IR: plainly, for `check`, and as code that can give each NaN which LLVM permits."""

import struct

from tests.campaign.native.programs import ARITHMETIC, PARAMETERS, WORD, parts

SUFFIX = {"float": "f32", "double": "f64", "i32": "i32"}
_BINARY = ("fadd", "fsub", "fmul", "fdiv", "frem", "and", "or", "xor", "add", "lshr")
_CASTS = ("bitcast", "fpext", "fptrunc", "sitofp", "uitofp", "fptosi")

# A row holds the parameters, four bits of choices for each operation, the result, and whether it may be poison.
CHOICES, RESULT, DOUBTFUL, ROW = range(len(PARAMETERS), len(PARAMETERS) + 4)

# A NaN travels as double's fraction, and zero stands for any other value. Choice 0 leaves the processor's result.
SUPPORT = """
define internal i64 @pick(i64 %x, i64 %y, i64 %z, i64 %choice, i1 %quiets) {
  %way = lshr i64 %choice, 1
  %operand = lshr i64 %way, 1
  %is_x = icmp eq i64 %operand, 1
  %is_y = icmp eq i64 %operand, 2
  %is_z = icmp eq i64 %operand, 3
  %z_or_none = select i1 %is_z, i64 %z, i64 0
  %not_x = select i1 %is_y, i64 %y, i64 %z_or_none
  %fraction = select i1 %is_x, i64 %x, i64 %not_x
  %odd = trunc i64 %way to i1
  %quiet = or i1 %odd, %quiets
  %bit = select i1 %quiet, i64 2251799813685248, i64 0
  %result = or i64 %fraction, %bit
  ret i64 %result
}
define void @run(ptr %function, ptr %first, ptr %end) {
  br label %loop
loop:
  %row = phi ptr [ %first, %0 ], [ %next, %loop ]
  call void %function(ptr %row)
  %next = getelementptr i64, ptr %row, i64 ROW
  %done = icmp eq ptr %next, %end
  br i1 %done, label %out, label %loop
out:
  ret void
}
""".replace("ROW", str(ROW)) + "".join(f"""
define internal i64 @fraction.{type_}({type_} %x) {{
  %bits = bitcast {type_} %x to {word}
  %wide = {"zext" if spare else "bitcast"} {word} %bits to i64
  %moved = shl i64 %wide, {spare}
  %fraction = and i64 %moved, {2 ** 52 - 1}
  %nan = fcmp uno {type_} %x, %x
  %result = select i1 %nan, i64 %fraction, i64 0
  ret i64 %result
}}
define internal {type_} @chosen.{type_}({type_} %value, i64 %x, i64 %y, i64 %z, i64 %choices, i1 %quiets, i1 %heeds) {{
  %choice = and i64 %choices, 15
  %picked = call i64 @pick(i64 %x, i64 %y, i64 %z, i64 %choice, i1 %quiets)
  %kept = lshr i64 %picked, {spare}
  %none = icmp eq i64 %kept, 0
  %fraction = select i1 %none, i64 {2 ** (51 - spare)}, i64 %kept
  %sign = shl i64 %choice, {int(word[1:]) - 1}
  %signed = or i64 %fraction, %sign
  %whole = or i64 %signed, {infinity}
  %bits = {"trunc" if spare else "bitcast"} i64 %whole to {word}
  %nan = bitcast {word} %bits to {type_}
  %x1 = sub i64 %x, 1
  %y1 = sub i64 %y, 1
  %least = call i64 @llvm.umin.i64(i64 %x1, i64 %y1)
  %signals = icmp ult i64 %least, {2 ** 51 - 1}
  %heeded = and i1 %signals, %heeds
  %is_nan = fcmp uno {type_} %value, %value
  %open = or i1 %is_nan, %heeded
  %asked = icmp ne i64 %choice, 0
  %use = and i1 %open, %asked
  %result = select i1 %use, {type_} %nan, {type_} %value
  ret {type_} %result
}}
""" for type_, word, spare, infinity in (("float", "i32", 29, 0xFF << 23), ("double", "i64", 0, 0x7FF << 52)))


def spelled(constant):
    """LLVM writes a float as the double of the same value, and a NaN as the one with the same leading bits."""
    bits = constant.detail
    if constant.type not in WORD:
        return str(bits) if constant.type != "i1" else str(bool(bits)).lower()
    if bits & 0x7F800000 == 0x7F800000:
        return f"0x{bits >> 31 << 63 | 0x7FF << 52 | (bits & 0x7FFFFF) << 29:016X}"
    return "0x" + struct.pack(">d", *struct.unpack("f", struct.pack("I", bits))).hex().upper()


class _Body:
    def __init__(self, root, choosing):
        self.allocas, self.lines, self.names, self.count = [], [], {}, 0
        for index, part in enumerate(parts(root)):
            if not part.args:
                self.names[part] = f"%{part.detail}" if part.op == "parameter" else spelled(part)
                continue
            name = self.names[part] = f"%v{index}"
            if choosing and part.op in ARITHMETIC:
                self.with_choice(part, name)
            else:
                self.lines += self.plain(part, name, part.op)
            if choosing and part.op == "fptosi":
                self.note_doubt(part.args[0], name)
        self.result = f"{root.type} {self.names[root]}"

    def typed(self, part):
        return f"{part.type} {self.names[part]}"

    def plain(self, part, name, op):
        x, type_ = [self.typed(arg) for arg in part.args], part.type
        if op in ("branch", "memory", "slots"):
            return getattr(self, op)(part, name, x)
        if op in _BINARY or op in ("fcmp", "icmp"):
            return [f"{name} = {op} {part.detail or ''} {x[0]}, {self.names[part.args[1]]}"]
        if op in _CASTS:
            return [f"{name} = {op} {x[0]} to {type_}"]
        if op in ("fneg", "select"):
            return [f"{name} = {op} {', '.join(x)}"]
        types = {"is.fpclass": [part.args[0].type], "ldexp": [type_, "i32"]}.get(op, [type_])
        types += [part.args[0].type] if op.endswith(".sat") else []
        x += [f"i32 {part.detail}"] if op == "is.fpclass" else []
        return [f"{name} = call {type_} @llvm.{'.'.join([op, *map(SUFFIX.get, types)])}({', '.join(x)})"]

    def branch(self, part, name, x):
        yes, no, label = *(self.names[arg] for arg in part.args[1:]), name[1:]
        return [f"br {x[0]}, label {name}.yes, label {name}.no", f"{label}.yes:", f"br label {name}.join",
                f"{label}.no:", f"br label {name}.join", f"{label}.join:",
                f"{name} = phi {part.type} [ {yes}, {name}.yes ], [ {no}, {name}.no ]"]

    def memory(self, part, name, x):
        self.allocas.append(f"{name}.at = alloca {part.type}")
        return [f"store {x[0]}, ptr {name}.at", f"{name} = load {part.type}, ptr {name}.at"]

    def slots(self, part, name, x):
        """A select, as a store that may or may not overwrite another."""
        self.allocas.append(f"{name}.at = alloca [2 x {part.type}]")
        return [f"{name}.second = getelementptr {part.type}, ptr {name}.at, i64 1", f"store {x[2]}, ptr {name}.second",
                f"{name}.index = zext {x[0]} to i64",
                f"{name}.some = getelementptr {part.type}, ptr {name}.at, i64 {name}.index",
                f"store {x[1]}, ptr {name}.some", f"{name} = load {part.type}, ptr {name}.second"]

    def with_choice(self, part, name):
        heeds = part.op in ("minnum", "maxnum")
        # The processor's minnum need not order zeros, which is why the reference has minimumnum.
        self.lines += self.plain(part, f"{name}.own", f"{part.op[:3]}imumnum" if heeds else part.op)
        fractions = []
        for index, arg in enumerate(arg for arg in part.args if arg.type in WORD):
            self.lines.append(f"{name}.{index} = call i64 @fraction.{arg.type}({self.typed(arg)})")
            fractions.append(f"i64 {name}.{index}")
        quiets = part.op == "canonicalize" and part.args[0].op not in ARITHMETIC
        self.lines += [f"{name}.choice = lshr i64 %choices, {4 * self.count}",
                       f"{name} = call {part.type} @chosen.{part.type}({part.type} {name}.own, "
                       f"{', '.join([*fractions, 'i64 0', 'i64 0'][:3])}, i64 {name}.choice, i1 {int(quiets)}, "
                       f"i1 {int(heeds)})"]
        self.count += 1

    def note_doubt(self, value, name):
        self.lines += [f"{name}.size = call float @llvm.fabs.f32({self.typed(value)})",
                       f"{name}.far = fcmp uge float {name}.size, 2147483648.0",
                       f"{name}.before = load i1, ptr %doubt", f"{name}.doubt = or i1 {name}.before, {name}.far",
                       f"store i1 {name}.doubt, ptr %doubt"]


def plain_function(name, root, stores):
    """If it `stores`, the result leaves through memory."""
    body = _Body(root, choosing=False)
    parameters = ", ".join(f"{type_} noundef %{parameter}" for parameter, type_ in PARAMETERS.items())
    if stores:
        head, ending = f"void @{name}({parameters}, ptr noundef %out)", [f"store {body.result}, ptr %out", "ret void"]
    else:
        head, ending = f"{root.type} @{name}({parameters})", [f"ret {body.result}"]
    return "\n  ".join([f"define {head} {{", *body.allocas, *body.lines, *ending]) + "\n}\n"


def choosing_function(name, root):
    body = _Body(root, choosing=True)
    fields = [*PARAMETERS.items(), ("choices", "i64")]
    lines = [line for index, (field, type_) in enumerate(fields) for line in (
        f"%{field}.at = getelementptr i64, ptr %row, i64 {index}", f"%{field} = load {type_}, ptr %{field}.at")]
    lines += [f"%{field} = getelementptr i64, ptr %row, i64 {index}" for field, index in (("out", RESULT),
                                                                                         ("doubt", DOUBTFUL))]
    ending = [f"store {body.result}, ptr %out", "ret void"]
    return "\n  ".join([f"define void @{name}(ptr %row) {{", *body.allocas, *lines, *body.lines, *ending]) + "\n}\n"
