"""A script that runs one query in one solver. Reads a line of symbols, then the query up to a NUL byte."""

import os
import sys
import threading


def _request() -> tuple[list[str], str]:
    data = b""
    while not data.endswith(b"\0"):
        data += os.read(0, 1 << 16) or sys.exit(1)
    symbols, _, query = data[:-1].decode().partition("\n")
    return symbols.split(), query


def _leave_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


def _z3(symbols: list[str], query: str) -> str:
    import z3

    context = z3.Context()
    answer: str = z3.Z3_eval_smtlib2_string(context.ref(), query)
    if answer.strip() == "sat" and symbols:
        answer += z3.Z3_eval_smtlib2_string(context.ref(), f"(get-value ({' '.join(symbols)}))")
    return answer


def _bitwuzla(symbols: list[str], query: str) -> str:
    import bitwuzla

    parser = bitwuzla.Parser(bitwuzla.TermManager(), bitwuzla.Options())
    parser.parse(query.replace("(check-sat)", ""), True, False)
    solver = parser.bitwuzla()
    answer = str(solver.check_sat())
    if answer == "sat":
        answer += "".join(f"\n({symbol} {solver.get_value(parser.parse_term(symbol))})" for symbol in symbols)
    return answer


if __name__ == "__main__":
    arguments = _request()
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    print({"z3": _z3, "bitwuzla": _bitwuzla}[sys.argv[1]](*arguments), "done", flush=True)
    os._exit(0)
