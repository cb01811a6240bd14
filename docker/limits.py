"""Limits on memory and processes, for a sandbox that has no control group of its own.

The relay sees only its sandbox's processes. It looks four times a second, so a program can be over
a limit for that long.
"""

from __future__ import annotations

import contextlib
import os
import re
import resource
import signal
import time

LOOK_EVERY = 0.25
# Before this kernel, the limit on processes counts all of the user's, on the whole host.
COUNTS_BY_NAMESPACE = (5, 14)


def enforce(most_bytes: int, most_tasks: int) -> None:
    kernel = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    if kernel >= COUNTS_BY_NAMESPACE:
        with contextlib.suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_NPROC, (most_tasks, most_tasks))
    folders = folders_in_memory()
    while True:
        time.sleep(LOOK_EVERY)
        processes = {int(name): fields_of(name, "status") for name in others()}
        # The kernel's own limit does not hold for the host's root.
        if sum(process.get("Threads", 0) for process in processes.values()) > most_tasks:
            kill(-1)
        room = most_bytes - sum(map(bytes_in, folders))
        memory = {
            pid: bytes_of(process, "RssAnon", "RssShmem") for pid, process in processes.items()
        }
        if sum(memory.values()) > room:
            # Forked workers share most of their pages. Telling those apart is too slow for each look.
            memory = {pid: own_share(pid) or whole for pid, whole in memory.items()}
        if memory and sum(memory.values()) > room:
            kill(max(memory, key=memory.__getitem__))


def others() -> list[str]:
    return [name for name in os.listdir("/proc") if name.isdigit() and name != "1"]


def fields_of(pid: str, name: str) -> dict[str, int]:
    """The numbers in a file of /proc. A process that has ended has none."""
    try:
        with open(f"/proc/{pid}/{name}", encoding="latin-1") as file:
            found = re.findall(r"(?m)^(Threads|[RP]ss\w+):\s+(\d+)", file.read())
    except OSError:
        return {}
    return {field: int(number) for field, number in found}


def own_share(pid: int) -> int:
    return bytes_of(fields_of(str(pid), "smaps_rollup"), "Pss_Anon", "Pss_Shmem")


def bytes_of(fields: dict[str, int], *names: str) -> int:
    return 1024 * sum(fields.get(name, 0) for name in names)


def folders_in_memory() -> list[str]:
    with open("/proc/self/mounts", encoding="latin-1") as file:
        mounts = [line.split() for line in file]
    return [it[1] for it in mounts if it[2] == "tmpfs" and it[3].startswith("rw")]


def bytes_in(folder: str) -> int:
    try:
        usage = os.statvfs(folder)
    except OSError:
        return 0
    return (usage.f_blocks - usage.f_bfree) * usage.f_frsize


def kill(pid: int) -> None:
    with contextlib.suppress(OSError):
        os.kill(pid, signal.SIGKILL)
