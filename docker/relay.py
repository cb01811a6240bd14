"""The first process of every sandbox, and its only door.

It runs and traces commands for the harness and carries loopback connections out to it, all over
standard input and output. When that input closes it exits, and the sandbox ends with it.

A frame is a channel (4 bytes), a kind (1), a length (4) and that many bytes. The harness opens odd
channels, one per command or request. The relay opens even ones, one per connection.
"""

from __future__ import annotations

import contextlib
import ctypes
import itertools
import json
import os
import queue
import re
import resource
import select
import signal
import socket
import struct
import sys
import threading
import time
from collections.abc import Callable

import tracer

HEADER = struct.Struct(">IBI")
OPEN, DATA, END, STDERR, TRACE, EXIT, ABORT, PASSED_ON, FORWARD, MARK, IDENTIFY, BEAT = range(12)
CHUNK = 1 << 16
WINDOW = 16
MAX_CONNECTIONS = 200
LOOPBACK = "127.0.0.1"
WORKSPACE = os.getcwd()
MAX_FILE_BYTES = 2 << 30
FOR_LOOPBACK = re.compile(
    rb"(\w+) (?:http://)?(127\.0\.0\.1|localhost):(\d{1,5})(\S*) (\S+)\r\n((?:.+\r\n)*\r\n)"
)

PR_SET_NAME = 15

libc = ctypes.CDLL(None)
output_lock = threading.Lock()
children_lock = threading.Lock()
channels: dict[int, Channel] = {}
children: dict[int, Command] = {}
# When each reply of the model went in, by the clock of the trace.
marks: list[tuple[int, int]] = []
connection_numbers = itertools.count(2, 2)


def send(channel: int, kind: int, payload: bytes = b"") -> None:
    with output_lock:
        sys.stdout.buffer.write(HEADER.pack(channel, kind, len(payload)) + payload)
        sys.stdout.buffer.flush()


def in_background(work: Callable[..., object], *args: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=args, daemon=True)
    thread.start()
    return thread


class Channel:
    """Queues what the harness sends, so that one slow reader never holds up the others."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        channels[number] = self

    def abort(self) -> None:
        raise NotImplementedError


class Connection(Channel):
    """Each side sends only WINDOW frames more than the other has passed on."""

    def __init__(self, number: int, client: socket.socket) -> None:
        super().__init__(number)
        self.client = client
        self.window = threading.Semaphore(WINDOW)
        self.is_aborted = False

    def carry(self, free_places: threading.Semaphore) -> None:
        try:
            with self.client:
                address, port = self.client.getsockname()
                is_for_gateway = address != LOOPBACK
                with contextlib.suppress(OSError, OverflowError):
                    if is_for_gateway and reaches_own_server(self.client):
                        return
                delivery = in_background(self.deliver)
                send(self.number, OPEN, str(port).encode())
                self.collect()
                delivery.join()
        finally:
            del channels[self.number]
            free_places.release()

    def collect(self) -> None:
        with contextlib.suppress(OSError):
            while (chunk := self.client.recv(CHUNK)) and not self.is_aborted:
                self.window.acquire()
                send(self.number, DATA, chunk)
        send(self.number, END)

    def deliver(self) -> None:
        try:
            for chunk in iter(self.inbox.get, b""):
                self.client.sendall(chunk)
                send(self.number, PASSED_ON)
            self.client.shutdown(socket.SHUT_WR)
        except OSError:
            send(self.number, ABORT)

    def abort(self) -> None:
        """The other end takes no more. What it has sent is still delivered."""
        self.is_aborted = True
        self.window.release()


def reaches_own_server(client: socket.socket) -> bool:
    """Carries a proxy request for a loopback port on which the sandbox itself listens.

    A case that allows a port of the host's loopback sends all loopback requests to the proxy.
    """
    request = FOR_LOOPBACK.match(client.recv(CHUNK, socket.MSG_PEEK))
    if not request:
        return False
    method, host, port, path, version, headers = request.groups()
    with socket.create_connection((host.decode(), int(port))) as server, client:
        client.recv(request.end(), socket.MSG_WAITALL)
        if method == b"CONNECT":
            client.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
        else:
            line = b" ".join([method, path or b"/", version])
            server.sendall(line + b"\r\nConnection: close\r\n" + headers)
        in_background(copy, client, server)
        copy(server, client)
    return True


def copy(source: socket.socket, target: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while chunk := source.recv(CHUNK):
            target.sendall(chunk)
        target.shutdown(socket.SHUT_WR)


class Command(Channel):
    def __init__(self, number: int, request: bytes) -> None:
        super().__init__(number)
        spec = json.loads(request)
        self.room: dict[int, int] = dict.fromkeys((DATA, STDERR, TRACE), spec["limit"])
        self.status = 0
        self.marks = marks if spec["traced"] else []

        stdin, feed = os.pipe()
        kinds = (DATA, STDERR, TRACE) if spec["traced"] else (DATA, STDERR)
        pipes = [os.pipe() for _ in kinds]
        self.streams = {reader: kind for (reader, _), kind in zip(pipes, kinds)}
        self.exited, self.tell_exited = os.pipe()
        given = [stdin, *(writer for _, writer in pipes)]
        environment = {**os.environ, **spec["env"]}
        environment["PATH"] = ":".join([*spec["path"], environment["PATH"]])
        argv = ["/usr/bin/env", "-C", os.path.join(WORKSPACE, spec["cwd"]), *spec["argv"]]
        with children_lock:
            if spec["traced"]:
                marks.clear()
                self.pid = tracer.start(argv, environment, given, tracer.Watch(**spec["watch"]))
            else:
                self.pid = start(argv, environment, given)
            children[self.pid] = self
        for fd in given:
            os.close(fd)
        in_background(self.feed, feed)
        in_background(self.report)

    def feed(self, fd: int) -> None:
        with contextlib.suppress(OSError), open(fd, "wb") as stdin:
            for chunk in iter(self.inbox.get, b""):
                stdin.write(chunk)
                stdin.flush()

    def report(self) -> None:
        while self.exited not in (ready := select.select([*self.streams, self.exited], [], [])[0]):
            for fd in ready:
                self.forward(fd, CHUNK)
        # One read empties a pipe. Waiting for its end would wait for background processes.
        for fd in select.select(self.streams, [], [], 0)[0]:
            self.forward(fd, 16 * CHUNK)
        os.close(self.exited)
        del channels[self.number]
        is_cut = min(self.room.values()) < 0
        result = {"code": tracer.exit_code(self.status), "cut": is_cut, "marks": self.marks}
        send(self.number, EXIT, json.dumps(result).encode())

        # A service that `setup` left running must still be able to print.
        self.room = dict.fromkeys(self.room, 0)
        while self.streams:
            for fd in select.select(self.streams, [], [])[0]:
                self.forward(fd, CHUNK)

    def forward(self, fd: int, size: int) -> None:
        kind, chunk = self.streams[fd], os.read(fd, size)
        if not chunk:
            del self.streams[fd]
            os.close(fd)
            return
        if self.room[kind] > 0:
            send(self.number, kind, chunk[: self.room[kind]])
        self.room[kind] -= len(chunk)
        if self.room[kind] < 0 and TRACE in self.streams.values():
            self.abort()

    def abort(self) -> None:
        for target in (self.pid, -self.pid):
            with contextlib.suppress(OSError):
                os.kill(target, signal.SIGKILL)


def start(argv: list[str], environment: dict[str, str], streams: list[int]) -> int:
    return os.posix_spawn(
        argv[0],
        argv,
        environment,
        file_actions=[(os.POSIX_SPAWN_DUP2, fd, n) for n, fd in enumerate(streams)],
        setsid=True,
        setsigmask=(),
        setsigdef=tracer.IGNORED_BY_PYTHON,
    )


def reap() -> None:
    """As process 1, the relay inherits every orphan, so it waits for all children in one place."""
    while signal.sigwait({signal.SIGCHLD}):
        with children_lock, contextlib.suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if command := children.pop(ended[0], None):
                    command.status = ended[1]
                    os.close(command.tell_exited)


def accept(server: socket.socket) -> None:
    # Each connection takes two threads, of the few that a sandbox may have. Further ones wait.
    free_places = threading.Semaphore(MAX_CONNECTIONS)
    while free_places.acquire():
        client, _ = server.accept()
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        in_background(Connection(next(connection_numbers), client).carry, free_places)


def end_request(number: int, code: int, complaint: str = "") -> None:
    send(number, STDERR, complaint.encode())
    send(number, EXIT, json.dumps({"code": code, "cut": False}).encode())


def identity(program: str) -> str | None:
    """Changes with the file that a name runs. A root agent could replace any tool that told this."""
    for folder in os.environ["PATH"].split(":"):
        with contextlib.suppress(OSError):
            file = os.stat(os.path.join(folder, program))
            return f"{folder} {file.st_size} {file.st_ctime_ns}"
    return None


def dispatch(number: int, kind: int, payload: bytes) -> None:
    if kind == OPEN:
        try:
            Command(number, payload)
        except (OSError, ValueError) as error:
            end_request(number, 126, f"cannot start the command: {error}")
    elif kind == FORWARD:
        try:
            in_background(accept, socket.create_server((LOOPBACK, int(payload))))
            end_request(number, 0)
        except OSError as error:
            end_request(number, 1, os.strerror(error.errno or 0))
    elif kind == MARK:
        marks.append((int(payload), time.time_ns()))
    elif kind == IDENTIFY:
        send(number, DATA, json.dumps([identity(name) for name in json.loads(payload)]).encode())
        end_request(number, 0)
    elif channel := channels.get(number):
        if kind == ABORT:
            channel.abort()
        elif kind == PASSED_ON and isinstance(channel, Connection):
            channel.window.release()
        else:
            channel.inbox.put(payload)


def rename(name: bytes) -> None:
    """So that an agent's `pkill python3` or `pkill -f server` does not hit a tracer."""
    libc.prctl(PR_SET_NAME, name)
    with open("/proc/self/stat", "rb") as stat:
        start, end = map(int, stat.read().split()[47:49])
    if end > start:
        ctypes.memmove(start, name.ljust(end - start, b"\0"), end - start)


def settle_in_pod(closes_network: bool, heard: threading.Event) -> None:
    import pod

    pod.take_streams()
    pod.report_readiness(closes_network)
    in_background(pod.beat, lambda: send(0, BEAT))
    in_background(pod.end_after_silence, heard)


def main(
    address: str,
    ports: list[int],
    limited_to: list[int] | None = None,
    in_pod: bool = False,
    closes_network: bool = False,
) -> None:
    # The agent has the same user. Process 1 is deaf to signals that it has no handler for, and
    # a process that is not dumpable keeps its descriptors to itself.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    rename(b"skilljig")
    libc.prctl(tracer.PR_SET_DUMPABLE, 0)
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGCHLD})
    # A program that writes without end must not fill the host's disk.
    for kind, most in ((resource.RLIMIT_FSIZE, MAX_FILE_BYTES), (resource.RLIMIT_CORE, 0)):
        with contextlib.suppress(ValueError):
            resource.setrlimit(kind, (most, most))
    heard = threading.Event()
    if in_pod:
        settle_in_pod(closes_network, heard)
    if limited_to:
        import limits

        in_background(limits.enforce, *limited_to)
    in_background(reap)
    for port in ports:
        in_background(accept, socket.create_server((address, port)))

    harness = sys.stdin.buffer
    while len(header := harness.read(HEADER.size)) == HEADER.size:
        number, kind, length = HEADER.unpack(header)
        dispatch(number, kind, harness.read(length))
        heard.set()
    os._exit(0)
