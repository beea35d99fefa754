"""What runs in the embedded LLVM's process. Each call gives `(True, result)` or `(False, LLVM's message)`."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from typing import Any


@cache
def llvm() -> Any:
    from llvmlite import binding

    # Without this, invalid IR that has debug info aborts the parser instead of raising.
    binding.set_option("fmacontract", "-disable-auto-upgrade-debug-info")
    return binding


def perform(request: tuple[Callable[..., str], tuple[Any, ...]]) -> tuple[bool, str]:
    action, arguments = request
    try:
        return True, action(*arguments)
    except RuntimeError as error:
        return False, str(error)


def verify(text: str) -> str:
    # A context renames the struct types that it has seen before, so each parse gets its own.
    with ExitStack() as held:
        context = held.enter_context(llvm().create_context())
        held.enter_context(llvm().parse_assembly(text, context)).verify()
        # Freeing a large module takes a quarter as long as reading it, and the caller need not wait for that.
        threading.Thread(target=held.pop_all().close, daemon=True).start()
    return ""


def disassemble(bitcode: bytes) -> str:
    with llvm().create_context() as context, llvm().parse_bitcode(bitcode, context) as module:
        module.verify()
        return str(module)


def compile_to_assembly(text: str, triple: str, cpu: str, features: str, opt_level: int) -> str:
    machine = target_machine(triple, cpu, features, opt_level)
    with llvm().create_context() as context, llvm().parse_assembly(text, context) as module:
        module.triple, module.data_layout = triple, str(machine.target_data)
        module.verify()
        return str(machine.emit_assembly(module))


def data_layout(triple: str) -> str:
    return str(target_machine(triple, "", "", 0).target_data)


def target_machine(triple: str, cpu: str, features: str, opt_level: int) -> Any:
    binding = llvm()
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    # Not verbose: comments on debug information hold raw bytes, which llvmlite cannot decode.
    return binding.Target.from_triple(triple).create_target_machine(cpu, features, opt_level, codemodel="default")
