from typing import Any

import click

from fmacontract.cli.options import PATH, mode_options
from fmacontract.cli.output import finish, format_option
from fmacontract.commands.check.command import check
from fmacontract.commands.check.rendering import check_text
from fmacontract.report.judgement_formats import RENDERERS
from proofs.claims import Effort


@click.command("check", short_help="Judge whether one function may replace another.")
@click.argument("paths", metavar="FILE [TARGET]", nargs=-1, required=True, type=PATH)
@click.option("--each", is_flag=True, help="Take two paths as two sources, not as source and target.")
@click.option("--llc", is_flag=True, help="Compile with the embedded LLVM, and judge the machine code.")
@click.option("--llc-path", metavar="PROGRAM", type=PATH, help="The same, with your own build of llc.")
@click.option("--passes", metavar="PIPELINE", help="Run LLVM's passes, such as 'default<O2>', and judge what changes.")
@click.option("--opt-path", metavar="PROGRAM", type=PATH, help="Run the passes in your own build of opt.")
@click.option("--bisect", is_flag=True, help="Name the pass that is not proved, with the function before and after.")
@click.option("--baseline", metavar="FILE", type=PATH, help="Accepted verdicts, which are hidden and do not fail.")
@click.option("--write-baseline", metavar="FILE", type=PATH, help="Accept every verdict of this run, and save them.")
@mode_options
@click.option("--timeout", type=float, default=Effort.timeout, show_default=True, metavar="SECONDS",
              help="Time for each function.")
@click.option("--solver", is_flag=True, help="Ask Z3 also where the normal form decides.")
@click.option("--emit-smt2", metavar="DIR", type=click.Path(), help="Write each solver query to DIR; implies --solver.")
@click.option("-j", "--jobs", type=click.IntRange(0), default=0, metavar="N",
              help="Run N processes at once.  [default: one for each core]")
@format_option("junit", "sarif")
def command(paths: tuple[str, ...], each: bool, output_format: str, **settings: Any) -> None:
    """Judge whether one function may replace another.

    One file, a folder, or three or more files: @tgt is judged against @src, and @tgt_x against @src_x. Two files or
    two folders: functions pair up by name. A TARGET that is an object file, or ends in .s or .ptx, is a compiler's
    output, and a cubin is judged against a FILE of PTX. A FILE from -print-changed or -print-after-all is judged
    pass by pass.

    \b
    Examples:
      fmacontract check rewrite.ll --denormal-fp-math=preserve-sign
      fmacontract check before.ll after.ll
      fmacontract check kernel.ll --passes 'default<O2>' --bisect
      fmacontract check kernel.ll --llc --mcpu=gfx900
    """
    compares = len(paths) == 2 and not (each or settings["llc"] or settings["llc_path"] or settings["passes"])
    source, target = (paths[0], paths[1]) if compares else (paths, None)
    finish(check(source, target, progress=True, **settings), output_format, RENDERERS | {"text": check_text})
