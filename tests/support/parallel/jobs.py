"""Tasks for the tests' workers."""

import os
import subprocess
import sys
import time
from pathlib import Path

from fmacontract.support.errors import InputError


def act(task):
    if task == "crash":
        print("last words", file=sys.stderr, flush=True)
        os.abort()
    if task == "raise":
        raise ZeroDivisionError("oops")
    if task == "refuse":
        raise InputError("bad", "file", 3)
    if isinstance(task, Path):  # Hangs as a solver does: in a child of the worker.
        child = subprocess.Popen(["sleep", "600"])
        task.with_suffix(".new").write_text(f"{os.getpid()} {child.pid}")
        task.with_suffix(".new").rename(task)
        child.wait()
    print("noise on standard output")
    return task * 2


def stall_once(task):
    """The first try at task 0 tells which Dask worker runs it, and waits there to be killed."""
    number, marker = task
    if number == 0 and not marker.exists():
        marker.with_suffix(".new").write_text(f"{os.getppid()} {os.getpid()}")
        marker.with_suffix(".new").rename(marker)
        time.sleep(600)
    return number * 2


def own_process(_):
    return os.getpid()
