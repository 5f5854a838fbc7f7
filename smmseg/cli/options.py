"""Options that commands share, and the flags made from a class of settings."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from inspect import Parameter, signature
from typing import Annotated, Any, get_origin

import typer

from smmseg.settings import Setting, Settings

Command = Callable[..., None]

DEFAULT_FOLDER = "smmseg-out"


def option(group: str, help: str, *flags: str, **details: Any) -> Any:
    """Return a Typer option that `--help` lists under the heading `group`."""
    return typer.Option(*flags, help=help, rich_help_panel=group, **details)


Overwrite = Annotated[bool, option("Output", "Replace results of other input.", "--overwrite")]
Quiet = Annotated[bool, option("Output", "Show only errors.", "--quiet", "-q")]
Jobs = Annotated[
    int | None,
    option("Batches", "Files at once; by default one a core.", "--jobs", "-j", min=1, metavar="N"),
]
Resume = Annotated[
    bool, option("Batches", "Skip what is done with these inputs and settings.", "--resume")
]
Scheduler = Annotated[str | None, option("Batches", "Run on this Dask cluster.", metavar="ADDRESS")]
_Config = Annotated[
    str | None,
    typer.Option(
        "--config",
        metavar="FILE|NAME",
        help="A YAML file of settings, or paper, brain or berkeley. Flags override it.",
        rich_help_panel="Model",
    ),
]


def with_settings(kind: type[Settings]) -> Callable[[Command], Command]:
    """Replace a command's `settings` parameter by `--config` and one flag for each setting.

    The command receives the defaults, overridden by the section of the config that bears the
    command's name, overridden by the flags.
    """
    declared = kind.declared()

    def decorate(command: Command) -> Command:
        @wraps(command)
        def wrapper(config: str | None, **arguments: Any) -> None:
            given = {name: arguments.pop(name) for name in declared}
            flags = {n: _parsed(declared[n], v) for n, v in given.items() if v is not None}
            settings = kind() if config is None else _configured(config, command.__name__)
            command(settings=settings.updated(flags), **arguments)

        own = [p.replace(kind=p.KEYWORD_ONLY) for p in signature(command).parameters.values()]
        place = [parameter.name for parameter in own].index("settings")
        added = {"config": _Config} | {name: _flag(s) for name, s in declared.items()}
        own[place : place + 1] = (
            Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            for name, annotation in added.items()
        )
        wrapper.__signature__ = signature(command).replace(parameters=own)  # type: ignore[attr-defined]
        return wrapper

    return decorate


def _configured(config: str, section: str) -> Settings:
    from smmseg.io.records.config import load_config

    settings: Settings = getattr(load_config(config), section)
    return settings


def _flag(setting: Setting) -> object:
    """Return the Typer annotation of a setting. A flag that is not given yields None."""
    name = setting.name.replace("_", "-")
    switch = setting.alternatives == (bool,)
    shown = setting.default is not None and setting.default is not False
    kinds = (kind for kind in setting.alternatives if kind in _METAVARS or _is_list(kind))
    flag = typer.Option(
        f"--{name}/--no-{name}" if switch else f"--{name}",
        *filter(None, [setting.short]),
        help=setting.help + (f"  [default: {_written(setting.default)}]" if shown else ""),
        metavar="|".join([*(_METAVARS.get(k, "X,X,...") for k in kinds), *setting.choices]) or None,
        autocompletion=(lambda: setting.choices) if setting.choices else None,
        show_default=False,
        rich_help_panel=setting.group,
    )
    return Annotated[bool | None, flag] if switch else Annotated[str | None, flag]


_METAVARS = {int: "N", float: "X", str: "TEXT"}


def _is_list(kind: object) -> bool:
    return get_origin(kind) is tuple


def _written(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)


def _parsed(setting: Setting, given: str | bool) -> object:
    """Return a flag's text as the value that it spells, for the setting itself to check."""
    if isinstance(given, bool) or given in setting.choices or str in setting.alternatives:
        return given
    if any(map(_is_list, setting.alternatives)):
        return [_number(word) for word in given.split(",")]
    return _number(given)


def _number(word: str) -> object:
    """Return the number that a word spells, None for "none", and any other word as it is."""
    with suppress(ValueError):
        return int(word)
    with suppress(ValueError):
        return float(word)
    return None if word == "none" else word
