"""The first process of every sandbox, and its only door.

It runs commands for the harness and carries loopback connections out to it, all over standard
input and output. When standard input closes it exits, and the sandbox ends with it.

A frame is a channel (4 bytes), a kind (1), a length (4) and that many bytes. The harness opens odd
channels, one per command. The relay opens even ones, one per connection.
"""

from __future__ import annotations

import contextlib
import ctypes
import itertools
import json
import os
import queue
import re
import select
import signal
import socket
import struct
import sys
import threading
from collections.abc import Callable

HEADER = struct.Struct(">IBI")
OPEN, DATA, END, STDERR, TRACE, EXIT, ABORT = range(7)
CHUNK = 1 << 16
PR_SET_DUMPABLE = 4

output_lock = threading.Lock()
children_lock = threading.Lock()
channels: dict[int, Channel] = {}
children: dict[int, Command] = {}


def send(channel: int, kind: int, payload: bytes = b"") -> None:
    with output_lock:
        sys.stdout.buffer.write(HEADER.pack(channel, kind, len(payload)) + payload)
        sys.stdout.buffer.flush()


def in_background(work: Callable[..., object], *args: object) -> None:
    threading.Thread(target=work, args=args, daemon=True).start()


class Channel:
    """Queues what the harness sends, so that one slow reader never holds up the others."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        channels[number] = self

    def abort(self) -> None:
        self.inbox.put(b"")


class Connection(Channel):
    def carry(self, client: socket.socket, port: int) -> None:
        send(self.number, OPEN, str(port).encode())
        in_background(self.deliver, client.dup())
        with client, contextlib.suppress(OSError):
            while chunk := client.recv(CHUNK):
                send(self.number, DATA, chunk)
        send(self.number, END)

    def deliver(self, client: socket.socket) -> None:
        with client, contextlib.suppress(OSError):
            for chunk in iter(self.inbox.get, b""):
                client.sendall(chunk)
            client.shutdown(socket.SHUT_WR)
        del channels[self.number]


class Command(Channel):
    """With `traced`, the command is strace, which writes to descriptor 3."""

    def __init__(self, number: int, request: bytes) -> None:
        super().__init__(number)
        spec = json.loads(request)
        self.traced: bool = spec["traced"]
        self.room: dict[int, int] = dict.fromkeys((DATA, STDERR, TRACE), spec["limit"])
        self.status = 0
        self.stopping = False
        self.root_ended: re.Pattern[bytes] | None = None
        self.trace_tail = b""

        stdin, feed = os.pipe()
        kinds = (DATA, STDERR, TRACE) if self.traced else (DATA, STDERR)
        pipes = [os.pipe() for _ in kinds]
        self.streams = {reader: kind for (reader, _), kind in zip(pipes, kinds)}
        self.exited, self.tell_exited = os.pipe()
        given = [stdin, *(writer for _, writer in pipes)]
        environment = {**os.environ, **spec["env"]}
        environment["PATH"] = ":".join([*spec["path"], environment["PATH"]])
        with children_lock:
            self.pid = os.posix_spawn(
                "/usr/bin/env",
                ["env", "-C", spec["cwd"], *spec["argv"]],
                environment,
                file_actions=[(os.POSIX_SPAWN_DUP2, fd, n) for n, fd in enumerate(given)],
                setsid=True,
                setsigmask=(),
                setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
            )
            children[self.pid] = self
        for fd in given:
            os.close(fd)
        in_background(self.feed, feed)
        in_background(self.report)

    def feed(self, fd: int) -> None:
        with contextlib.suppress(OSError), open(fd, "wb") as stdin:
            stdin.writelines(iter(self.inbox.get, b""))

    def report(self) -> None:
        while self.exited not in (ready := self.wait_for_output()):
            for fd in ready:
                self.forward(fd, CHUNK)
            if self.stopping and not ready:
                self.abort()
        # One read empties a pipe. Waiting for its end would wait for background processes.
        for fd in select.select(self.streams, [], [], 0)[0]:
            self.forward(fd, 16 * CHUNK)
        os.close(self.exited)
        del channels[self.number]
        code = os.WEXITSTATUS(self.status) if os.WIFEXITED(self.status) else 128 + self.status % 128
        result = {"code": code, "cut": min(self.room.values()) < 0}
        send(self.number, EXIT, json.dumps(result).encode())

        # A service that `setup` left running must still be able to print.
        self.room = dict.fromkeys(self.room, 0)
        while self.streams:
            for fd in select.select(self.streams, [], [])[0]:
                self.forward(fd, CHUNK)

    def wait_for_output(self) -> list[int]:
        patience = 0.05 if self.stopping else None
        return select.select([*self.streams, self.exited], [], [], patience)[0]

    def forward(self, fd: int, size: int) -> None:
        kind, chunk = self.streams[fd], os.read(fd, size)
        if not chunk:
            del self.streams[fd]
            os.close(fd)
            return
        if self.room[kind] > 0:
            send(self.number, kind, chunk[: self.room[kind]])
        self.room[kind] -= len(chunk)
        if kind == TRACE:
            self.watch_trace(chunk)

    def watch_trace(self, chunk: bytes) -> None:
        """strace outlives the agent while anything that it started runs, so end all of that."""
        if self.root_ended is None:
            self.root_ended = re.compile(rb"\n%s +\+\+\+ (exited|killed)" % chunk.split()[0])
        recent = self.trace_tail + chunk
        self.trace_tail = recent[-64:]
        if not self.stopping and self.root_ended.search(recent):
            self.abort()

    def abort(self) -> None:
        self.stopping = True
        for pid in traced_by(self.pid) if self.traced else [-self.pid]:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)


def traced_by(tracer: int) -> list[int]:
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/status", "rb") as status:
            if b"\nTracerPid:\t%d\n" % tracer in status.read():
                found.append(int(pid))
    return found


def reap() -> None:
    """As process 1, the relay inherits every orphan, so it waits for all children in one place."""
    while signal.sigwait({signal.SIGCHLD}):
        with children_lock, contextlib.suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if command := children.pop(ended[0], None):
                    command.status = ended[1]
                    os.close(command.tell_exited)


def accept(server: socket.socket, numbers: itertools.count[int]) -> None:
    while True:
        client, _ = server.accept()
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        in_background(Connection(next(numbers)).carry, client, server.getsockname()[1])


def dispatch(number: int, kind: int, payload: bytes) -> None:
    if kind == OPEN:
        try:
            Command(number, payload)
        except (OSError, ValueError) as error:
            send(number, STDERR, f"cannot start the command: {error}".encode())
            send(number, EXIT, b'{"code": 126, "cut": false}')
    elif channel := channels.get(number):
        if kind == ABORT:
            channel.abort()
        else:
            channel.inbox.put(payload)


def main(address: str, *ports: str) -> None:
    # The agent has the same user. Process 1 is deaf to signals that it has no handler for, and
    # a process that is not dumpable keeps its descriptors to itself.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0)
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGCHLD})
    in_background(reap)
    numbers = itertools.count(2, 2)
    for port in ports:
        in_background(accept, socket.create_server((address, int(port))), numbers)

    harness = sys.stdin.buffer
    while len(header := harness.read(HEADER.size)) == HEADER.size:
        number, kind, length = HEADER.unpack(header)
        dispatch(number, kind, harness.read(length))
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
