"""How much more memory this process can have."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

_OWN_CGROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller, for cgroup v2 and v1: the files of the limit and the usage, and the page cache's prefix in memory.stat.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def free_memory() -> int:
    """In bytes, under every limit: the machine's, a container's and the process's own."""
    return min(free_physical_memory(), free_address_space())


def free_physical_memory() -> int:
    free: int = psutil.virtual_memory().available + psutil.swap_memory().free
    return max(0, min([free, *_free_in_cgroups()]))


def free_address_space() -> int:
    """Under `ulimit -v` and `ulimit -d`, which also count memory that is reserved and never touched."""
    free = sys.maxsize
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                free = min(free, limit - taken)
    return max(0, free)


def _free_in_cgroups() -> Iterator[int]:
    """A limit may be on the process's own group, as in a systemd unit, or on any above it, as in a pod."""
    with suppress(OSError):
        for line in _OWN_CGROUPS.read_text().splitlines():
            _, controller, path = line.split(":", 2)
            if controller not in _CGROUP_FILES:
                continue
            limit, usage, prefix = _CGROUP_FILES[controller]
            own = PurePosixPath(path.lstrip("/"))
            for folder in (_CGROUPS / controller / group for group in (own, *own.parents)):
                with suppress(OSError, ValueError):  # no such group is visible, or its limit is "max"
                    free = int((folder / limit).read_text()) - int((folder / usage).read_text())
                    stats = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                    # The usage counts the page cache, which the kernel gives back on demand.
                    yield free + sum(int(stats.get(f"{prefix}{kind}_file", 0)) for kind in ("active", "inactive"))
