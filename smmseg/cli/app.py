"""The Typer application and its commands."""

import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from smmseg import __version__
from smmseg.cli.apply import apply
from smmseg.cli.console import say
from smmseg.cli.evaluate import evaluate
from smmseg.cli.help import GroupedCommand
from smmseg.cli.register import register
from smmseg.cli.segment import segment
from smmseg.workflows.failure import EXPECTED, explain

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def run(arguments: Sequence[str] | None) -> None:
    """Run a command and exit: with one line and code 2 if its input cannot be used."""
    try:
        app(arguments, prog_name="smmseg")
    except EXPECTED as error:
        say(f"error: {explain(error)}")
        sys.exit(2)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"smmseg {__version__}")
        raise typer.Exit


@app.callback()
def smmseg(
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


command = app.command(cls=GroupedCommand, no_args_is_help=True)
command(segment)
command(register)
command(apply)
command(evaluate)
