"""The limits that Linux's control groups put on this process, as Slurm and containers set them."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_OWN, _ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# A group's limit, its use, and the prefix of its statistics: in version 2, and in version 1.
_MEMORY_FILES = (
    ("memory.max", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
)
_QUOTA_FILES = (("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us"))


def memory_left() -> Iterator[int]:
    """Yield the bytes left under each limit, by all the processes that share it."""
    for group in _groups("memory"):
        for limit, usage, prefix in _MEMORY_FILES:
            with suppress(OSError, ValueError):  # No such file, or "max".
                allowed, used, *words = _words(group, limit, usage, "memory.stat")
                statistics = dict(zip(words[::2], words[1::2], strict=True))
                # Cached files count as used, but give way.
                cached = (
                    statistics.get(f"{prefix}{kind}_file", 0) for kind in ("active", "inactive")
                )
                yield int(allowed) - int(used) + sum(map(int, cached))


def core_quotas() -> Iterator[int]:
    """Yield each limit on processor time, as a number of cores rounded up."""
    for group in _groups("cpu"):
        for names in _QUOTA_FILES:
            with suppress(OSError, ValueError):
                quota, period = map(int, _words(group, *names))
                if quota > 0:
                    yield -(-quota // period)


def _groups(controller: str) -> Iterator[Path]:
    """Yield the folders of this process's group and of those above it, whose limits hold too."""
    with suppress(OSError, ValueError):
        for line in _OWN.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = Path(name.lstrip("/"))
                yield from (_ROOT / controllers / group for group in (own, *own.parents))


def _words(group: Path, *names: str) -> list[str]:
    return [word for name in names for word in (group / name).read_text().split()]
