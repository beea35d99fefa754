"""LLVM's optimiser in the embedded LLVM's process. llvmlite reads no pipeline text, and offers only some passes."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fmacontract.toolchain.embedded_calls import llvm, target_machine

# By opt's names.
PASSES = {
    "adce": "aggressive_dce", "aggressive-instcombine": "aggressive_instcombine", "always-inline": "always_inliner",
    "break-crit-edges": "break_critical_edges", "dce": "dead_code_elimination", "dse": "dead_store_elimination",
    "globaldce": "global_dead_code_eliminate", "globalopt": "global_opt", "instcombine": "instruction_combine",
    "instcombine<no-verify-fixpoint>": "instruction_combine", "ipsccp": "ipsccp", "jump-threading": "jump_threading",
    "lcssa": "lcssa", "loop-deletion": "loop_deletion", "loop-rotate": "loop_rotate", "loop-simplify": "loop_simplify",
    "loop-unroll": "loop_unroll", "lower-switch": "lower_switch", "memcpyopt": "mem_copy_opt", "newgvn": "new_gvn",
    "reassociate": "reassociate", "reg2mem": "register_to_memory", "sccp": "sccp", "simplifycfg": "simplify_cfg",
    "sink": "sinking", "sroa": "sroa", "tailcallelim": "tail_call_elimination",
}
DEFAULT_PIPELINE = re.compile(r"default<O([0-3])>")


def optimised(text: str, passes: list[str]) -> str:
    binding = llvm()
    with binding.create_context() as context, binding.parse_assembly(text, context) as module:
        module.verify()
        triple = module.triple if module.triple != "unknown-unknown-unknown" else ""
        machine = target_machine(triple or binding.get_default_triple(), "", "", 2)
        for name in passes:
            _run(name, module, machine)
        return str(module)


def changes_printed(text: str, passes: list[str]) -> str:
    """What `-print-changed` prints. LLVM's options cannot be unset, so this needs a process of its own."""
    for option in ("-print-changed=quiet", "-print-module-scope"):
        llvm().set_option("fmacontract", option)
    with _standard_error_kept() as kept:
        optimised(text, passes)
        kept.seek(0)
        return str(kept.read().decode(errors="replace"))


def _run(name: str, module: Any, machine: Any) -> None:
    binding, default = llvm(), DEFAULT_PIPELINE.fullmatch(name)
    tuning = binding.create_pipeline_tuning_options(int(default[1]) if default else 2)
    builder = binding.create_pass_builder(machine, tuning)
    if default:
        manager = builder.getModulePassManager()
    else:
        manager = binding.create_new_module_pass_manager()
        getattr(manager, f"add_{PASSES[name]}_pass")()
    manager.run(module, builder)


@contextmanager
def _standard_error_kept() -> Iterator[Any]:
    original = os.dup(2)
    with tempfile.TemporaryFile() as kept:
        os.dup2(kept.fileno(), 2)
        try:
            yield kept
        finally:
            os.dup2(original, 2)
            os.close(original)
