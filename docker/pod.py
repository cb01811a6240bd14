"""What the relay does in a Kubernetes pod, which has a log, a network and a link that can go silent.

The pod's own streams go to its log, so the relay takes those of an `exec` of pod_stub.py. A
NetworkPolicy may be accepted and do nothing, so the relay closes the network itself.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import fcntl
import os
import queue
import socket
import struct
import threading
import time
from collections.abc import Callable

from tracer import ALLOW, IO_URING_SETUP, JUMP_IF_EQUAL, LOAD, PR_SET_NO_NEW_PRIVS, REFUSE, RETURN

DOOR = "\0skilljig"
BEAT_EVERY = 5
LONGEST_SILENCE = 60
USUAL_PROTOCOLS: dict[int, int] = {
    socket.SOCK_STREAM: socket.IPPROTO_TCP,
    socket.SOCK_DGRAM: socket.IPPROTO_UDP,
}

# From Linux's headers.
JUMP_IF_AT_LEAST, ASK_LISTENER, X32_CALLS = 0x35, 0x7FC00000, 0x40000000
SET_FILTER, WITH_LISTENER, DEFERS_SIGNALS, AS_RESULT = 1, 8, 32, 2
RECEIVE, ANSWER, ADD_FD = 0xC0502100, 0xC0182101, 0x40182103
# For each machine: its number for seccomp, and its system calls `socket` and `seccomp`.
MACHINES = {"x86_64": (0xC000003E, 41, 317), "aarch64": (0xC00000B7, 198, 277)}

libc = ctypes.CDLL(None, use_errno=True)


def take_streams() -> None:
    """Raises if no harness comes, which ends the pod."""
    with socket.socket(socket.AF_UNIX) as door:
        door.bind(DOOR)
        door.listen()
        door.settimeout(LONGEST_SILENCE)
        with door.accept()[0] as stub:
            [(_, _, descriptors)] = stub.recvmsg(1, socket.CMSG_SPACE(12))[1]
    for number, fd in enumerate(struct.unpack("3i", descriptors)):
        os.dup2(fd, number)
        os.close(fd)
    for name in [name for name in os.environ if name.startswith("KUBERNETES_")]:
        del os.environ[name]


def report_readiness(closes_network: bool) -> None:
    """Writes one line before any frame: an empty one, or why the network is still open."""
    try:
        if closes_network:
            close_network()
    except OSError as error:
        os.write(1, f"{error}\n".encode())
        # The harness ends the pod once it has read this.
        time.sleep(LONGEST_SILENCE)
        os._exit(1)
    os.write(1, b"\n")


def beat(send: Callable[[], None]) -> None:
    while True:
        time.sleep(BEAT_EVERY)
        send()


def end_after_silence(heard: threading.Event) -> None:
    while heard.wait(LONGEST_SILENCE):
        heard.clear()
        time.sleep(1)
    os._exit(0)


def close_network() -> None:
    """From now on, this thread and all that it starts get their sockets from `make_sockets`."""
    listeners: queue.SimpleQueue[int] = queue.SimpleQueue()
    # It must be there before the filter, which it would otherwise inherit.
    threading.Thread(target=lambda: make_sockets(listeners.get()), daemon=True).start()
    listeners.put(install_filter())
    with socket.socket() as proof:
        if proof.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16) != b"lo\0":
            raise OSError("a new socket is not bound to the loopback device")


def install_filter() -> int:
    """Gives the descriptor on which the kernel asks about each socket that could leave the pod."""
    if os.uname().machine not in MACHINES:
        raise OSError(f"there is no filter for {os.uname().machine}")
    machine, socket_call, seccomp_call = MACHINES[os.uname().machine]
    steps = [
        # Other architectures have other numbers, and a ring makes sockets with no system call.
        (LOAD, 0, 0, 4),
        (JUMP_IF_EQUAL, 1, 0, machine),
        (RETURN, 0, 0, REFUSE),
        (LOAD, 0, 0, 0),
        (JUMP_IF_AT_LEAST, 1, 0, X32_CALLS),
        (JUMP_IF_EQUAL, 0, 1, IO_URING_SETUP),
        (RETURN, 0, 0, REFUSE),
        (JUMP_IF_EQUAL, 1, 0, socket_call),
        (RETURN, 0, 0, ALLOW),
        (LOAD, 0, 0, 16),
        (JUMP_IF_EQUAL, 1, 0, socket.AF_UNIX),
        (JUMP_IF_EQUAL, 0, 1, socket.AF_NETLINK),
        (RETURN, 0, 0, ALLOW),
        (RETURN, 0, 0, ASK_LISTENER),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *it) for it in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    libc.prctl(PR_SET_NO_NEW_PRIVS, *map(ctypes.c_long, (1, 0, 0, 0)))
    # From Linux 5.19 on, a signal no longer fails a call that the listener has begun to answer.
    for flags in (WITH_LISTENER | DEFERS_SIGNALS, WITH_LISTENER):
        listener = libc.syscall(*map(ctypes.c_long, (seccomp_call, SET_FILTER, flags)), program)
        if listener >= 0:
            return int(listener)
    raise OSError(f"seccomp has no listeners here: {os.strerror(ctypes.get_errno())}")


def make_sockets(listener: int) -> None:
    while True:
        request = bytearray(80)
        # This fails if the process that asked has gone.
        try:
            fcntl.ioctl(listener, RECEIVE, request)
        except OSError:
            continue
        number, family, kind, protocol = struct.unpack_from("Q24xi4xi4xi", request)
        try:
            with loopback_socket(family, kind, protocol) as made:
                flags = kind & socket.SOCK_CLOEXEC
                handover = struct.pack("QIIII", number, AS_RESULT, made.fileno(), 0, flags)
                fcntl.ioctl(listener, ADD_FD, handover)
        except OSError as error:
            refusal = struct.pack("QqiI", number, 0, -(error.errno or errno.EACCES), 0)
            libc.ioctl(listener, ctypes.c_ulong(ANSWER), refusal)


def loopback_socket(family: int, kind: int, protocol: int) -> socket.socket:
    """Only IPv4, since binding to an IPv6 address with a scope changes a socket's device."""
    if family != socket.AF_INET:
        raise OSError(errno.EAFNOSUPPORT, "")
    usual = USUAL_PROTOCOLS.get(kind & ~(socket.SOCK_CLOEXEC | socket.SOCK_NONBLOCK))
    if not usual or protocol not in (0, usual):
        raise OSError(errno.EACCES, "")
    made = socket.socket(family, kind)
    made.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
    if usual == socket.IPPROTO_UDP:
        # A datagram can name another device, so none may be sent. But glibc must be able to connect
        # such a socket, or it puts IPv6 first. The shutdown holds, though it is called an error.
        with contextlib.suppress(OSError):
            made.shutdown(socket.SHUT_WR)
    return made
