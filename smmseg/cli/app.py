"""The Typer application and its commands."""

import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from smmseg import __version__
from smmseg.cli.apply import apply
from smmseg.cli.console import say
from smmseg.cli.evaluate import evaluate
from smmseg.cli.help import GroupedCommand, exit_with_help
from smmseg.cli.register import register
from smmseg.cli.segment import SegmentCommand, segment
from smmseg.workflows.failure import EXPECTED, explain

_INTERRUPTED = 130  # The code that Typer turns Ctrl-C into.

app = typer.Typer(
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def run(arguments: Sequence[str] | None) -> None:
    """Run a command and exit: with one line and code 2 if its input cannot be used."""
    try:
        code = app(arguments, prog_name="smmseg", standalone_mode=False)
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "smmseg"
        say(f"error: {error.format_message()} (see '{command} --help')")
        code = 2
    except EXPECTED as error:
        say(f"error: {explain(error)}")
        code = 2
    if code == _INTERRUPTED:
        raise KeyboardInterrupt
    sys.exit(code or 0)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"smmseg {__version__}")
        raise typer.Exit


@app.callback(invoke_without_command=True)
def smmseg(
    ctx: typer.Context,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Unsupervised image segmentation and ensemble registration.

    \b
    Examples:
      smmseg segment photo.jpg -k 3
      smmseg register red.tif green.tif blue.tif --model affine
    """
    if ctx.invoked_subcommand is None:
        exit_with_help(ctx)


app.command(cls=SegmentCommand)(segment)
command = app.command(cls=GroupedCommand)
command(register)
command(apply)
command(evaluate)
