"""The process's entry point. It imports next to nothing before Ctrl-C is provided for."""

import gc
import os
import signal
import sys

INTERRUPTED = 128 + signal.SIGINT


def main() -> None:
    try:
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, _unwind)
        _run()
    finally:
        # Whatever arrives here: an extension module that is being imported turns the interruption into another error.
        if sys.unraisablehook is _leave:
            _leave()
        gc.freeze()  # The process is ending, and collecting a large graph first would take a tenth of the run.


def _run() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # Closed by the shell, as with `>&-`.
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: SIM115
    # We use no BLAS, whose idle threads spin on the cores that the compiler and the solvers need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A thread that feeds a child process wakes several times for each call, and waits this long each time.
    sys.setswitchinterval(0.0005)
    from fmacontract.support.collector import collect_rarely
    from fmacontract.support.shadowing import put_ours_first

    collect_rarely()
    put_ours_first()
    from fmacontract.cli.main import main as run_command

    run_command()


def _unwind(*_: object) -> None:
    """Unwinding removes partial files and restores the terminal. A second Ctrl-C does not wait for it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.unraisablehook = _leave  # A finaliser would print the exception and carry on.
    sys.exit(INTERRUPTED)


def _leave(*_: object) -> None:
    """Freeing a large graph would take seconds. Child processes end when their pipes close."""
    os._exit(INTERRUPTED)


if __name__ == "__main__":
    # `python -m` searches the working folder first, where a user's own modules would hide those that we import.
    if sys.path[0] == os.getcwd():
        sys.path.append(sys.path.pop(0))
    main()
