"""Hands the streams of an `exec` to the relay in a pod, as pod.py explains."""

import ctypes
import os
import signal
import socket
import struct
import time

PR_SET_DUMPABLE, PR_SET_NAME = 4, 15

# This process has no filter on its sockets, so the agent must not be able to trace it.
libc = ctypes.CDLL(None)
libc.prctl(PR_SET_DUMPABLE, 0)

# A check that no Python is left running must not find it, nor `pkill` end it.
libc.prctl(PR_SET_NAME, b"skilljig")
with open("/proc/self/stat", "rb") as stat:
    start, end = map(int, stat.read().split()[47:49])
ctypes.memmove(start, b"skilljig".ljust(end - start, b"\0"), end - start)
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())

with socket.socket(socket.AF_UNIX) as door:
    while door.connect_ex("\0skilljig"):
        time.sleep(0.02)
    door.sendmsg([b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("3i", 0, 1, 2))])
os.closerange(0, 3)
# Some runtimes close the streams when this process ends.
signal.pause()
