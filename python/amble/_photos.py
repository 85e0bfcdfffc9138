"""Reads photos into upright 8-bit RGB, as the command does.

Pillow is imported on first use, so that a program that has only arrays does not wait for it.
"""

import io
import os
import struct
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from amble import _core
from amble._device import Array
from amble._errors import ArgumentError, Error

if TYPE_CHECKING:
    from PIL.Image import Image

# Pillow opens many more, and runs another program for some of them.
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "JPEG2000", "AVIF")
# What Pillow's decoders raise for a damaged file.
DAMAGE = (OSError, SyntaxError, ValueError, EOFError, RuntimeError, struct.error)


def orientation_of(photo: "Image") -> int:
    """EXIF's number for how the photo is stored: 1 is upright, and 5 to 8 are on its side.

    Pillow's own `getexif` would also follow XMP data, which the command and browsers ignore. A
    TIFF file has no such entry in `info`, as Pillow turns it while loading.
    """
    from PIL import ExifTags, Image

    exif = Image.Exif()
    try:
        exif.load(photo.info.get("exif") or b"")
        orientation = exif.get(ExifTags.Base.Orientation)
    except DAMAGE:  # Viewers show such a photo as it is stored.
        return 1
    return orientation if isinstance(orientation, int) and 1 <= orientation <= 8 else 1


def _turned_upright(photo: "Image", orientation: int) -> "Image":
    from PIL.Image import Transpose

    turns = {
        2: Transpose.FLIP_LEFT_RIGHT,
        3: Transpose.ROTATE_180,
        4: Transpose.FLIP_TOP_BOTTOM,
        5: Transpose.TRANSPOSE,
        6: Transpose.ROTATE_270,
        7: Transpose.TRANSVERSE,
        8: Transpose.ROTATE_90,
    }
    return photo.transpose(turns[orientation]) if orientation in turns else photo


def _as_rgb(photo: "Image", name: str) -> "Image":
    from PIL import Image

    # Pillow would clip deep grey values at 255, and so make nearly every pixel white.
    if photo.mode.startswith("I;16") or (photo.mode, photo.format) == ("I", "PPM"):
        photo = Image.fromarray((np.asarray(photo) >> 8).astype(np.uint8))
    elif photo.mode in ("I", "F"):
        raise Error(
            f"{name} has 32-bit values, and does not say which of them is white; "
            "scale it to 8 or 16 bits",
            "unsupported",
        )
    elif photo.mode == "P":
        photo = photo.convert("RGBA")  # Straight to RGB, a transparent palette draws a warning.
    return photo if photo.mode == "RGB" else photo.convert("RGB")


def _too_large(name: str, limit: str) -> Error:
    return Error(f"{name} is past the limit of {limit}; scale it down", "limit")


def _damaged(name: str) -> Error:
    return Error(f"{name} is not a photo, or is damaged; save it again as JPEG or PNG", "io")


def _upright_pixels(photo: "Image", name: str) -> Array:
    if max(photo.size) > _core.max_image_side:
        raise _too_large(name, f"{_core.max_image_side} pixels on a side")
    try:
        photo.load()
    except DAMAGE as error:
        raise _damaged(name) from error
    return np.asarray(_turned_upright(_as_rgb(photo, name), orientation_of(photo)))


def _refuse_deep_jpeg_2000(data: bytes, name: str) -> None:
    """Pillow rounds deep colours to 8 bits, and the brightest overflow to black."""
    # The first channel's depth, less one, lies 42 bytes into the codestream.
    place = data.find(b"\xff\x4f\xff\x51") + 42
    if data[place : place + 1] > b"\x07":
        raise Error(
            f"{name} is JPEG 2000 with more than 8 bits a colour, which Pillow reads wrongly; "
            "save it as PNG or TIFF",
            "unsupported",
        )


def decode_photo(data: bytes, name: str) -> Array:
    """The pixels of a file's contents, as H x W x 3. Alpha is dropped. Errors quote `name`."""
    from PIL import Image

    try:
        photo = Image.open(io.BytesIO(data), formats=FORMATS)
    except Image.DecompressionBombError:
        raise _too_large(repr(name), f"{2 * (Image.MAX_IMAGE_PIXELS or 0)} pixels") from None
    except DAMAGE as error:
        raise _damaged(repr(name)) from error
    with photo:
        pixels = _upright_pixels(photo, repr(name))
        if photo.format == "JPEG2000" and photo.mode != "I;16":
            _refuse_deep_jpeg_2000(data, repr(name))
        return pixels


def read_photo(path: str | os.PathLike[str]) -> Array:
    """A photo as a model reads it: an upright RGB array of H x W x 3, which is read-only.

    Read a photo once with this where several calls use it, as for tiles or crops.
    """
    name = os.fspath(path)
    if os.path.isdir(path):
        raise ArgumentError(f"{name!r} is a folder; give one photo, or give the folder to `stream`")
    if _core.is_video(path):
        raise ArgumentError(
            f"{name!r} is a video; decode its frames with a library such as PyAV and give them to "
            "`stream`, or use `amble run`"
        )
    data = _core.read_bytes(path)
    try:
        return decode_photo(data, name)
    except Error:
        _core.refuse_foreign_file(path)  # This names a format that Amble knows but does not read.
        raise


def pixels_of(frame: object, format: str | None) -> Array:
    """What the extension calls for a frame that is no array. The result is always RGB."""
    if isinstance(frame, str | os.PathLike):
        return read_photo(frame)
    from PIL import Image

    if not isinstance(frame, Image.Image):
        remedy = "; give several frames to `stream`" if isinstance(frame, list) else ""
        raise ArgumentError(
            "the frame must be a photo's path, a PIL image, or a NumPy array or buffer, "
            f"but this {type(frame).__name__} is not{remedy}"
        )
    if format is not None and format.lower() not in ("rgb", frame.mode.lower()):
        raise ArgumentError(
            f"the frame is a PIL image, which states its own colours, but its format is given as "
            f"{format!r}; leave the format out, or give an array"
        )
    filename = getattr(frame, "filename", "")
    name = repr(filename) if filename else "the PIL image"
    if getattr(frame, "tile", None) and getattr(frame, "fp", None) is None:
        raise ArgumentError(f"{name} was closed before Pillow read it; use it while it is open")
    return _upright_pixels(frame, name)


@dataclass(frozen=True)
class PhotoFile:
    """Where results came from, so that they can be drawn without holding the pixels."""

    given: str
    absolute: str
    stamp: tuple[int, int] | None  # The file's size and the time of its last change.

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> Self:
        """Call this before the file is read."""
        try:
            status = os.stat(path)
            stamp = (status.st_size, status.st_mtime_ns)
        except (OSError, ValueError):  # Reading the file will say why.
            stamp = None
        return cls(os.fspath(path), os.path.realpath(path) if stamp else "", stamp)

    def read_again(self) -> Array:
        if PhotoFile.at(self.absolute).stamp != self.stamp:
            raise Error(
                f"{self.given!r} has changed or gone since the model read it; give `plot` the "
                "photo to draw on",
                "io",
            )
        return read_photo(self.absolute)
