"""Reads a TFLite file for the library, which calls `read` in this process or `serve` in another.

Its makers publish the format's schema only as Python. src/load/tflite/reader.h describes the
archive that is returned.
"""

import io
import json
import os
import struct
import zipfile

import numpy as np

from amble._errors import Error

# What the accessors of a flatbuffer, and the code that uses their results, raise on a damaged one.
_DAMAGE = (
    ArithmeticError,
    AttributeError,
    LookupError,
    NotImplementedError,
    TypeError,
    ValueError,
    struct.error,
    zipfile.BadZipFile,
)


def _members(path: bytes, flags: list[str]) -> dict[str, bytes]:
    try:
        from amble._tflite.members import read_members
    except ImportError as error:
        raise Error(
            f"reading a TFLite file needs the Python module '{error.name}'; install it with "
            "`pip install 'amble[litert]'`",
            "unsupported",
        ) from None
    with open(path, "rb") as file:
        contents = file.read()
    try:
        with np.errstate(all="ignore"):  # Or a file's odd numbers would make the library print.
            return read_members(
                contents, layers="layers" in flags, as_written="as-written" in flags
            )
    except _DAMAGE:
        raise Error("it is damaged or cut short; copy or convert it again", "bad_model") from None
    except MemoryError:
        raise Error("memory ran out; use a smaller model", "limit") from None


def read(path: bytes, flags: str) -> bytes:
    try:
        members = _members(path, flags.split())
    except Error as error:
        members = {"error.json": json.dumps({"code": error.code, "cause": str(error)}).encode()}
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for name, data in members.items():
            writer.writestr(name, data)
    return archive.getvalue()


def serve(path: str) -> None:
    from amble._channel import Channel

    channel = Channel()
    channel.send_text("")
    channel.send_text(read(os.fsencode(path), channel.receive_text()))
