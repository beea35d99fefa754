"""Random C functions with memory, branches and calls, and the program that runs their mutants."""

import re

HEADER = "float outside_float(float, long);\ndouble outside_double(double, long);\n"
_LEAVES = ("x", "y", "x", "y", "p[0]", "p[1]", "p[n]", "q[2]", "(T)n", "(T)3", "(T)-0.375")
_LIVE = 14  # Of each kind: more than any convention saves.

# Each function runs in a child of its own. Its digest covers results, stores, calls and the saved registers.
DRIVER = r"""
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
typedef unsigned long word;
struct entry { void *function; long is_double; };
extern struct entry entries[];
static word digest, state;
static void *far; // Mapped above 4 GB, where static memory is not, so that all bits of a pointer count.
static void note(word bits) { digest = (digest ^ bits ^ bits >> 32) * 0x9e3779b97f4a7c15; }
static void note_number(double value) { word bits = 1; if (value == value) memcpy(&bits, &value, 8); note(bits); }
static __attribute__((noinline)) word draw(void) {
  return (state = state * 6364136223846793005 + 1442695040888963407) >> 33;
}
static __attribute__((noinline)) long wide(void) { return draw() << 33 | draw(); }
static __attribute__((noinline)) double number(void) {
  static const double special[] = {0.0, -0.0, 1, -1, 3, 1 / 0.0, -1 / 0.0, __builtin_nan(""), 1e-40, 1e30};
  return draw() % 4 ? (draw() - 1e9) / (1 + draw() % 700000000) : special[draw() % 10];
}
#define FOR_TYPE(T) \
  T outside_##T(T value, long n) { \
    volatile _Alignas(16) word frame[32]; \
    for (int i = 0; i < 32; i++) frame[i] = -77; \
    volatile word at = (word)frame; \
    note_number(value), note(n), note(at % 16); \
    SPOIL \
    return value * 0.5f + n; \
  } \
  static __attribute__((noinline)) void try_##T(void *function) { \
    T *memory = far; \
    for (int i = 0; i < 64; i++) memory[i] = number(); \
    T x = number(), y = draw() % 8 ? number() : x; \
    SET_SAVED \
    note_number(((T (*)(T *, T *, T, T, long))function)(memory + 16, memory + 40, x, y, draw() % 6)); \
    NOTE_SAVED \
    for (int i = 0; i < 64; i++) note_number(memory[i]); \
  }
FOR_TYPE(float)
FOR_TYPE(double)
int main(void) {
  far = mmap((void *)(1ul << 36), 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (struct entry *entry = entries; entry->function; entry++) {
    int status;
    fflush(stdout);
    if (!fork()) {
      setitimer(ITIMER_VIRTUAL, &(struct itimerval){{0, 0}, {0, 200000}}, 0);
      for (int round = 0; round < 200; round++) (entry->is_double ? try_double : try_float)(entry->function);
      printf("%lx", digest), fflush(stdout), _exit(0);
    }
    wait(&status);
    puts(status ? "died" : "");
  }
  fflush(stdout), _exit(0);
}
"""


def driver(platform):
    """GCC knows the convention: it keeps live values in the registers that a callee saves, and saves no others."""
    spoiling = [re.sub("[WF]", name, spoiler).replace("%", "%%")
                for names, spoiler in zip((platform.words, platform.floats), platform.spoilers, strict=True)
                for name in names]
    spoiled = ", ".join(f'"{name}"' for name in platform.words + platform.floats)
    fills = {"SPOIL": f'asm volatile("{"; ".join(spoiling)}" ::: {spoiled}, "cc");',
             "SET_SAVED": " ".join(f"long word{i} = wide(); double real{i} = number();" for i in range(_LIVE)),
             "NOTE_SAVED": " ".join(f"note(word{i}), note_number(real{i});" for i in range(_LIVE))}
    return re.sub("|".join(fills), lambda word: fills[word[0]], DRIVER)


def _expression(generator, names, depth):
    if not depth:
        return generator.choice(names)
    a, b, c = (_expression(generator, names, generator.randrange(depth)) for _ in range(3))
    # No sign is read from a computed value, since a computed NaN may have either.
    return generator.choice([
        f"({a} * {b} + {c})", f"({a} - {b})", f"({a} / {b})", f"({a} + {b})", f"F(fma)({a}, {b}, -{c})", f"(-{a})",
        f"F(fabs)({a})", f"F(copysign)({a}, y)", f"({a} < {b} ? {a} : {c})", f"({a} == {b} ? (T)2 : (T)5)",
        f"(T)((double){a} * (float){b})", "(T)(F(fabs)(x) < 1000 ? (int)x + n : n * 7)"])


def random_function(generator, name):
    """Its text, and whether it works on doubles. It has no undefined behaviour for `n` from 0 to 5."""
    names, lines = list(_LEAVES), []
    for index in range(generator.randint(1, 3)):
        value = _expression(generator, names, 2)
        condition = generator.choice([f"{generator.choice(names[:8])} {generator.choice(('<', '>=', '!='))} y",
                                      f"n > {index + 1}", "n & 2", "(unsigned)n - 1 < 3"])
        lines.append(f"T t{index} = {value}; " + generator.choice([
            "", f"q[n] = t{index};", f"if ({condition}) q[{index}] = t{index};", f"if ({condition}) return t{index};",
            f"t{index} = OUTSIDE(t{index}, n + 1);"]))
        names.append(f"t{index}")
    type_ = generator.choice(("float", "double"))
    total = " + ".join(["x * y", *names[len(_LEAVES):]])
    text = f"T {name}(T *p, T *q, T x, T y, long n) {{ {' '.join(lines)} return {total}; }}\n"
    text = re.sub(r"F\((\w+)\)", r"__builtin_\1" if type_ == "double" else r"__builtin_\1f", text)
    return re.sub(r"\bT\b", type_, text.replace("OUTSIDE", f"outside_{type_}")), type_ == "double"
