"""Plain-text help with the options under headings. Typer groups them only through Rich."""

from typing import Any, NoReturn

import typer
from typer.core import TyperArgument, TyperCommand


def exit_with_help(ctx: Any) -> NoReturn:
    """Answer a command that was given nothing to do."""
    typer.echo(ctx.get_help(), err=True)
    raise typer.Exit(2)


class GroupedCommand(TyperCommand):
    """A command that lists each parameter under its `rich_help_panel`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not args and not ctx.resilient_parsing:
            exit_with_help(ctx)
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, TyperArgument):
                name = (parameter.metavar or parameter.name or "").upper()
                groups.setdefault("Arguments", []).append((name, parameter.help or ""))
            elif record := parameter.get_help_record(ctx):
                heading = getattr(parameter, "rich_help_panel", None) or "Options"
                groups.setdefault(heading, []).append(record)
        for heading, records in groups.items():
            with formatter.section(heading):
                formatter.write_dl(records)
