from typing import Any

import click

from fmacontract.cli.options import PATH, mode_options
from fmacontract.cli.output import finish, format_option
from fmacontract.cli.sharing import sharing_options
from fmacontract.commands.prove.command import list_rules, prove
from fmacontract.commands.prove.soundness import DEFAULT_TIMEOUT
from fmacontract.report.judgement_formats import RENDERERS


@click.command("prove", short_help="Prove rewrite rules: your own, or the built-in ones.")
@click.argument("sources", metavar="[RULES]...", nargs=-1, type=PATH)
@click.option("--refuted", is_flag=True, help="Take only the rules that are expected to be refuted.")
@click.option("--only", multiple=True, metavar="NAME", help="Take only this rule; * matches any text. Repeatable.")
@click.option("--list", "listing", is_flag=True, help="Print the rules instead of proving them.")
@click.option("--infer", is_flag=True, help="Also report the weakest flags and modes under which each rule holds.")
@click.option("--types", multiple=True, metavar="LIST",
              help="Cover only these of LLVM's floating-point and integer types, or sizes such as e4p4.")
@click.option("--tininess", multiple=True, metavar="LIST",
              help="Cover only these of before-rounding, after-rounding and in-format.")
@click.option("--timeout", type=float, default=DEFAULT_TIMEOUT, show_default=True, metavar="SECONDS",
              help="Time limit for each rule.")
@click.option("--emit-smt2", type=click.Path(file_okay=False), metavar="DIR",
              help="Write the solver's queries here, in a folder for each rule.")
@sharing_options
@mode_options
@format_option("junit", "sarif")
def command(sources: tuple[str, ...], refuted: bool, only: tuple[str, ...], listing: bool, output_format: str,
            **options: Any) -> None:
    """Prove rule files, or folders of them, over formats, denormal modes and tininess models.

    With no argument, proves the built-in rules that `opt` may apply. A mode option narrows the proof to that mode.

    \b
    Example:
      fmacontract prove my.rules --format junit > proofs.xml
    """
    if not listing:
        finish(prove(sources, refuted=refuted, only=only, progress=True, **options), output_format, RENDERERS)
    if output_format not in ("text", "json"):
        raise click.UsageError("--list prints text or JSON")
    finish(list_rules(sources, refuted=refuted, only=only), output_format,
           {"text": lambda rules: "".join(f"{rule.describe()}\n" for rule in rules)})
