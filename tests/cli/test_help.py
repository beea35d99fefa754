"""Help, the version, completion and colour."""

import os
import pty
import subprocess

import click
import pytest
from click.shell_completion import ShellComplete

import fmacontract
from fmacontract.cli.main import cli
from tests.harness import COMMAND, EXAMPLES, invoke


def commands(command=cli, words=()):
    yield words, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), (*words, name))


@pytest.mark.parametrize(("words", "command"), [pytest.param(*pair, id=" ".join(pair[0])) for pair in commands()])
def test_help_has_an_example_and_a_whole_summary(words, command):
    assert " ".join(["fmacontract", *words]) in invoke(*words, "--help").stdout.partition("Example")[2]
    if words:
        lines = [line.split() for line in invoke(*words[:-1], "--help").stdout.splitlines()]
        assert [words[-1], *command.short_help.split()] in lines


def test_version():
    assert invoke("--version").stdout.split()[-1] == fmacontract.__version__


def completions(line):
    *words, typed = line.split(" ")
    return ShellComplete(cli, {}, "fmacontract", "").get_completions(words, typed)


@pytest.mark.parametrize("line", ["opt k", "opt k -o k", "opt k --rules k", "explain k", "check k", "prove k", "eval k",
                                  "audit k", "audit k --baseline k", "error k", "amdgpu asm k"])
def test_the_shell_is_asked_to_complete_file_names(line):
    assert [item.type for item in completions(line)] == ["file"]


@pytest.mark.parametrize(("line", "whole"), [("amdgpu haz", "hazards"), ("opt --mcpu hasw", "haswell"),
                                             ("audit --mcpu fiji,hasw", "fiji,haswell")])
def test_commands_and_cpus_are_completed(line, whole):
    assert [item.value for item in completions(line)] == [whole]


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_colour_unless_it_is_declined(no_color):
    ours, theirs = pty.openpty()
    subprocess.run([*COMMAND, "check", EXAMPLES / "rewrites.ll"], stdout=theirs, stderr=subprocess.DEVNULL,
                   env=os.environ | {"NO_COLOR": no_color})
    shown = os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)
    assert b"allowed" in shown and (b"\x1b[" in shown) != bool(no_color)
