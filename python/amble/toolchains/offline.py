"""Keeps a toolchain, which sees the user's model and photos, off the network."""

import ctypes
import errno
import os
import platform
import socket
import struct
import sys
from typing import Any

# Telemetry and downloads that vendors' packages, or what they import, have on by default.
_SETTINGS = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "PIP_NO_INDEX": "1",
}

# For each kind of CPU: what the kernel's filters call it, and the number of the call `socket`.
_SOCKET_CALLS = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _SECCOMP_MODE_FILTER = 22, 38, 2


def _socket_filter(cpu: int, socket_call: int) -> bytes:
    """A seccomp program under which the call `socket` fails for IPv4 and IPv6."""
    load, skip_by_equality, answer = 0x20, 0x15, 0x06
    call_offset, cpu_offset, first_argument_offset = 0, 4, 16
    allow, refuse = 0x7FFF0000, 0x00050000 | errno.EACCES
    # An operation, how many to skip if its test holds and if it does not, and an operand.
    instructions = [
        (load, 0, 0, cpu_offset),
        (skip_by_equality, 0, 5, cpu),
        (load, 0, 0, call_offset),
        (skip_by_equality, 0, 3, socket_call),
        (load, 0, 0, first_argument_offset),
        (skip_by_equality, 2, 0, socket.AF_INET),
        (skip_by_equality, 1, 0, socket.AF_INET6),
        (answer, 0, 0, allow),
        (answer, 0, 0, refuse),
    ]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in instructions)


def forbid_sockets() -> None:
    """Has the kernel refuse network sockets to this thread and to all that it starts or becomes.

    That holds for native code too. A kernel or an emulator without seccomp ignores the request, and
    `explain_refusals` is then the only guard.
    """
    os.environ.update(_SETTINGS)
    if platform.machine() not in _SOCKET_CALLS:
        return
    code = _socket_filter(*_SOCKET_CALLS[platform.machine()])
    stored = ctypes.create_string_buffer(code)
    program = struct.pack("HP", len(code) // 8, ctypes.addressof(stored))
    prctl, word = ctypes.CDLL(None).prctl, ctypes.c_ulong
    prctl(_PR_SET_NO_NEW_PRIVS, word(1), word(0), word(0), word(0))
    prctl(_PR_SET_SECCOMP, word(_SECCOMP_MODE_FILTER), program, word(0), word(0))


def explain_refusals() -> None:
    """Stops Python code before the kernel does, with a message that says why."""

    def refuse(event: str, arguments: tuple[Any, ...]) -> None:
        opens = event == "socket.__new__" and arguments[1] in (socket.AF_INET, socket.AF_INET6)
        looks_up = event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr")
        if opens or looks_up:
            raise PermissionError("a toolchain may not use the network")

    sys.addaudithook(refuse)
