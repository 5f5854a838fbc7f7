"""YAML config files, and the named ones that come with the package."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

from smmseg.errors import SettingsError
from smmseg.settings import RegisterSettings, SegmentSettings

MAX_CONFIG_BYTES = 2**20
_MAX_DEPTH = 8

_NAMED = files("smmseg.configs")
CONFIG_NAMES = tuple(
    sorted(f.name.removesuffix(".yaml") for f in _NAMED.iterdir() if f.name.endswith(".yaml"))
)


@dataclass(frozen=True)
class Config:
    """The settings of each command. A config file has one section for each."""

    segment: SegmentSettings = field(default_factory=SegmentSettings)
    register: RegisterSettings = field(default_factory=RegisterSettings)


def load_config(source: str | PathLike[str] | None) -> Config:
    """Return the defaults, overridden by one of `CONFIG_NAMES` or by a YAML file.

    Raises:
        SettingsError: Names the file and the cause, and for a wrong key the nearest right one.

    Examples:
        >>> load_config("paper").segment.beta
        12.0
    """
    if source is None:
        return Config()
    config, content = Config(), b""
    try:
        content = _content(source)
        for name, section in _mapping(_parse(content), "a config").items():
            config = _with_section(config, name, section)
    except SettingsError as error:
        hint = " (the file has non-breaking spaces)" * ("\N{NO-BREAK SPACE}".encode() in content)
        raise SettingsError(f"{source}: {error}{hint}") from None
    return config


def _content(source: str | PathLike[str]) -> bytes:
    file = _NAMED / f"{source}.yaml" if str(source) in CONFIG_NAMES else Path(source)
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_CONFIG_BYTES + 1)
    except FileNotFoundError:
        raise SettingsError(f"no such file; named configs are {', '.join(CONFIG_NAMES)}") from None
    except OSError as error:
        raise SettingsError(str(error.strerror).lower()) from None
    if len(content) > MAX_CONFIG_BYTES:
        raise SettingsError(f"larger than {MAX_CONFIG_BYTES:,} bytes, the limit for a config")
    return content


def _parse(content: bytes) -> object:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import MarkedYAMLError, YAMLError
    from ruamel.yaml.reader import ReaderError

    try:
        _check_expansion(YAML(typ="safe", pure=True).compose(content))
        return YAML(typ="safe", pure=True).load(content)
    except MarkedYAMLError as error:
        problem = " ".join(str(error.problem).split())
        number = error.problem_mark.line
        tabbed = any(b"\t" in line for line in content.splitlines()[number : number + 1])
        hint = "; indent with spaces, not tabs" * tabbed
        raise SettingsError(f"line {number + 1}: {problem:.200}{hint}") from None
    except ReaderError as error:
        raise SettingsError(f"not UTF-8 text at byte {error.position}; save it as UTF-8") from None
    except (YAMLError, RecursionError, TypeError, ValueError) as error:
        raise SettingsError(f"not valid YAML: {error}") from None


def _check_expansion(root: Any) -> None:
    """Refuse aliases that unfold into more than a file of the largest size could spell out."""
    level, count = [root] if root else [], 0
    for _ in range(_MAX_DEPTH):
        branches = [node for node in level if node.id != "scalar"]
        count += sum(len(node.value) for node in branches)
        if count > MAX_CONFIG_BYTES:
            break
        items = (item for node in branches for item in node.value)
        level = [node for item in items for node in (item if isinstance(item, tuple) else [item])]
    if level:
        raise SettingsError("its lists or aliases nest too deeply to be settings")


def _mapping(value: object, subject: str) -> Mapping[object, object]:
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise SettingsError(f"{subject} must hold 'key: value' lines, not {value!r:.60}")
    return value


def _with_section(config: Config, name: object, section: object) -> Config:
    sections = [section.name for section in fields(config)]
    if name not in sections:
        if owners := [f"'{s}:'" for s in sections if name in getattr(config, s).declared()]:
            raise SettingsError(f"'{name}' must be indented under {' or '.join(owners)}")
        nearest = get_close_matches(str(name).lower(), sections, n=1, cutoff=0)[0]
        raise SettingsError(f"unknown section '{name}'; did you mean '{nearest}'?")
    try:
        defaults = getattr(config, str(name))
        settings = defaults.updated(defaults.migrated(_mapping(section, "the section")))
    except SettingsError as error:
        raise SettingsError(f"{name}: {error}") from None
    return replace(config, **{str(name): settings})
