"""Python's end of the channel to the program that started it. See src/devices/python/channel.h."""

import os
import socket
import struct

_DESCRIPTOR = 3
_SIZE = struct.Struct("=Q")
# In the order of ErrorCode in amble/error.h.
_ERROR_CODES = (
    "invalid_argument",
    "io",
    "bad_model",
    "bad_task",
    "unsupported",
    "limit",
    "device",
    "timeout",
    "queue_full",
    "cancelled",
    "internal",
)


class Channel:
    """Receiving raises EOFError once the parent has finished."""

    def __init__(self) -> None:
        self._socket = socket.socket(fileno=_DESCRIPTOR)
        self._socket.set_inheritable(False)

    @property
    def descriptor(self) -> int:
        return self._socket.fileno()

    def keep_through_exec(self) -> None:
        os.set_inheritable(_DESCRIPTOR, True)

    def send_bytes(self, data: bytes | memoryview) -> None:
        self._socket.sendall(data)

    def receive_bytes(self, size: int) -> bytearray:
        data = bytearray(size)
        rest = memoryview(data)
        while rest:
            count = self._socket.recv_into(rest)
            if count == 0:
                raise EOFError
            rest = rest[count:]
        return data

    def send_text(self, message: str | bytes) -> None:
        data = message.encode(errors="surrogateescape") if isinstance(message, str) else message
        self.send_bytes(_SIZE.pack(len(data)) + data)

    def receive_data(self) -> bytes:
        """A text that holds any bytes."""
        (size,) = _SIZE.unpack(self.receive_bytes(_SIZE.size))
        return bytes(self.receive_bytes(size))

    def receive_text(self) -> str:
        return self.receive_data().decode(errors="surrogateescape")

    def receive_descriptor(self) -> int:
        """What the parent's `send_channel` passes. The caller closes it."""
        _, descriptors, _, _ = socket.recv_fds(self._socket, 1, 1)
        if not descriptors:
            raise EOFError
        return descriptors[0]

    def send_success(self) -> None:
        """Lets the parent's `receive_answer` return."""
        self.send_text("")

    def send_failure(self, message: str, code: str) -> None:
        """Makes the parent's `receive_answer` throw. `code` is the name of an ErrorCode."""
        self.send_text(chr(_ERROR_CODES.index(code)) + message)
