"""Reads, draws on and writes the command's photos, with Pillow.

Each request is a word and its arguments, and gets an answer and a result. A photo travels as the
text "WIDTH HEIGHT", and then its BGR pixels.

    decode  a file's bytes, its name ->  the photo
    encode  an extension, a photo    ->  a file's bytes
    draw    packed results, a photo  ->  the photo, drawn on
"""

import io

from PIL import Image

from amble._channel import Channel
from amble._drawing import draw
from amble._errors import Error
from amble._photos import decode_photo
from amble._results import unpack_results

JPEG_QUALITY = 95


def _receive_photo(channel: Channel) -> Image.Image:
    width, height = map(int, channel.receive_text().split())
    pixels = channel.receive_bytes(width * height * 3)
    return Image.frombytes("RGB", (width, height), pixels, "raw", "BGR")


def _answer_with_photo(channel: Channel, photo: Image.Image) -> None:
    pixels = photo.tobytes("raw", "BGR")
    channel.send_success()
    channel.send_text(f"{photo.width} {photo.height}")
    channel.send_bytes(pixels)


def _answer(channel: Channel) -> None:
    request, argument = channel.receive_text(), channel.receive_data()
    if request == "decode":
        _answer_with_photo(channel, Image.fromarray(decode_photo(argument, channel.receive_text())))
    elif request == "draw":
        photo = _receive_photo(channel)
        draw(unpack_results(argument), photo)
        _answer_with_photo(channel, photo)
    else:
        file = io.BytesIO()
        kind = "PNG" if argument == b".png" else "JPEG"
        _receive_photo(channel).save(file, kind, quality=JPEG_QUALITY)
        channel.send_success()
        channel.send_text(file.getvalue())


def answer_requests(channel: Channel) -> None:
    while True:
        try:
            _answer(channel)
        except Error as error:
            channel.send_failure(str(error), error.code)
