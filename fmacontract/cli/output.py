"""How every command ends: notes on standard error, the report on standard output, then the exit status."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NoReturn, TypeVar

import click

from fmacontract.report.results import Report
from fmacontract.report.text import for_terminal
from fmacontract.support import files

F = TypeVar("F", bound=Callable[..., Any])
AnyReport = TypeVar("AnyReport", bound=Report[Any])


def format_option(*extra: str) -> Callable[[F], F]:
    return click.option("--format", "output_format", type=click.Choice(["text", "json", *extra]), default="text",
                        show_default=True, help="Form of the report on standard output.")


def json_text(report: Report[Any]) -> str:
    return json.dumps(report.to_json(), indent=1, allow_nan=False) + "\n"


def print_message(text: str) -> None:
    click.echo(for_terminal(text), err=True)


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print_message(f"note: {note}")


def finish(report: AnyReport, output_format: str, renderers: Mapping[str, Callable[[AnyReport], str]]) -> NoReturn:
    """`renderers` has one entry for each format but JSON."""
    print_notes(report.notes)
    render = json_text if output_format == "json" else renderers[output_format]
    text = render(report)
    files.write(files.STANDARD_STREAM, for_terminal(text) if output_format == "text" else text)
    raise click.exceptions.Exit(report.status)
