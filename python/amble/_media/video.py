"""Reads and writes the command's video, with PyAV, as cli/io/media/video.h describes.

A process serves one video at a time. Each request is a word and a JSON object, and gets an answer
and a JSON object.

    open    a source, its address, any pipe  ->  the state
    read                                     ->  the state with any frame, and then its planes
    create  a target
    write   a size and a tick, BGR pixels
    close                                        Ends the reading, or completes the written file.
"""

import enum
import gc
import itertools
import json
import logging
import os
import struct
import warnings
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from amble._channel import Channel

Message = dict[str, Any]

# Reading goes on past damage, unless this many packets in a row are bad.
MOST_BAD_PACKETS = 1000
# Before version 19, PyAV must be told not to fail on a tag that is not UTF-8.
ANY_TAGS: Message = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}


def _cause(error: Exception) -> str:
    """The whole text of PyAV's errors would quote the address, with its password."""
    return str(getattr(error, "strerror", None) or type(error).__name__)


def _bit(flag: enum.Flag) -> int:
    return int(flag.value)


def _logged_errors() -> int:
    return int(av.logging.get_last_error()[0])


def _display_of(frame: av.VideoFrame) -> list[int]:
    try:
        # PyAV's stubs list only one of the keys.
        stored = frame.side_data["DISPLAYMATRIX"]  # type: ignore[typeddict-item]
        matrix = struct.unpack("9i", stored)
    except KeyError:
        matrix = (1, 0, 0, 0, 1)
    except ValueError:  # The frame has side data that PyAV does not know, and so shows none.
        turn = np.radians(-frame.rotation)
        cosine, sine = round(np.cos(turn)), round(np.sin(turn))
        matrix = (cosine, sine, 0, -sine, cosine)
    return [matrix[0], matrix[1], matrix[3], matrix[4]]


class _Reader:
    def __init__(self, source: Message, address: str, pipe: int | None) -> None:
        self.state: Message = {"damaged": False, "logged_error": False, "failure": ""}
        self._source, self._pipe = source, pipe
        self._input: av.container.InputContainer | None = None
        self._frames: Iterator[av.VideoFrame] = iter(())
        self._display: list[int] = []
        self._scaler = VideoReformatter()
        try:
            self._open(address if pipe is None else f"pipe:{pipe}")
        except (av.FFmpegError, ValueError) as error:
            self.state["failure"] = _cause(error)

    def _open(self, address: str) -> None:
        self._input = container = av.open(
            address,
            format=self._source["device"] or None,
            container_options=self._source["options"],
            **ANY_TAGS,
        )
        # PyAV asks FFmpeg to make up missing times, for which it would read ahead.
        container.flags &= ~_bit(av.container.Flags.gen_pts)
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            self.state["failure"] = "Stream not found" if stream is None else "Decoder not found"
            return
        # Threads that outlive a call could deadlock on the log, which needs Python's lock.
        stream.thread_type = "SLICE"
        self._stream = stream
        self._has_times = not container.format.flags & _bit(av.format.Flags.no_timestamps)
        self._frames = self._decode(container)
        self.state |= {
            "format": container.format.name,
            "frames_per_second": float(stream.guessed_rate or 0),
            "frame_count": stream.frames,
            "seconds": (container.duration or 0) / av.time_base,
            "bytes": container.size or 0,
        }

    def _packets(self, container: av.container.InputContainer) -> Iterator["av.Packet[Any]"]:
        bad_packets = 0
        while True:
            try:
                for packet in container.demux(self._stream):
                    if packet.size > 0:
                        bad_packets = 0
                        self.state["logged_error"] |= packet.is_corrupt
                        yield packet
                return
            except av.FFmpegError as error:
                bad_packets += 1
                if not isinstance(error, av.InvalidDataError) or bad_packets == MOST_BAD_PACKETS:
                    self.state["failure"] = _cause(error)
                    return
                self.state["damaged"] = True

    def _decode(self, container: av.container.InputContainer) -> Iterator[av.VideoFrame]:
        # None makes the decoder give up the frames that it holds.
        for packet in itertools.chain(self._packets(container), [None]):
            try:
                yield from self._stream.codec_context.decode(packet)
            except av.FFmpegError:
                self.state["damaged"] = True

    def _time_of(self, frame: av.VideoFrame) -> float | None:
        tick = frame.dts if frame.pts is None else frame.pts
        if tick is None or not self._has_times or not self._stream.time_base:
            return None
        return float((tick - (self._stream.start_time or 0)) * self._stream.time_base)

    def _in_a_wanted_format(self, frame: av.VideoFrame) -> av.VideoFrame:
        # A plane whose rows run upwards cannot be sent as it is.
        if (
            frame.format.name in self._source["pixel_formats"]
            and frame.colorspace in self._source["matrices"]
            and frame.planes[0].line_size > 0
        ):
            return frame
        other = "bgr24" if frame.format.name == "rgb24" else "rgb24"
        return self._scaler.reformat(frame, format=other)

    def read(self) -> tuple[Message | None, list[memoryview]]:
        errors_before = _logged_errors()
        frame = next(self._frames, None)
        self.state["logged_error"] |= _logged_errors() != errors_before
        if frame is None:
            return None, []
        self.state["damaged"] |= frame.is_corrupt
        self._display = self._display or _display_of(frame)
        time = self._time_of(frame)
        frame = self._in_a_wanted_format(frame)
        description = {
            "pixel_format": frame.format.name,
            "size": [frame.width, frame.height],
            "strides": [plane.line_size for plane in frame.planes],
            "bytes": [plane.buffer_size for plane in frame.planes],
            "matrix": frame.colorspace,
            "full_range": frame.color_range == ColorRange.JPEG,
            "time": time,
            "display": self._display,
        }
        return description, [memoryview(plane) for plane in frame.planes]

    def close(self) -> None:
        # A camera's frames are its driver's buffers, so whatever holds one goes first.
        self._frames = iter(())
        gc.collect()
        if self._input is not None:
            self._input.close()
        if self._pipe is not None:
            os.close(self._pipe)


class _Writer:
    def __init__(self, target: Message) -> None:
        self._tick = Fraction(1, target["ticks_per_second"])
        rate = Fraction(target["frames_per_second"]).limit_denominator(1001)
        self._duration = round(1 / rate / self._tick)
        self._output = av.open(
            "file:" + target["path"], "w", "mp4", container_options=target["container"]
        )
        self._stream = self._output.add_stream("h264", rate, target["encoder"])
        self._stream.width, self._stream.height = target["size"]
        self._stream.pix_fmt = "yuv420p"
        self._stream.time_base = self._stream.codec_context.time_base = self._tick
        self._output.start_encoding()
        self._scaler = VideoReformatter()

    def write(self, request: Message, pixels: bytearray) -> None:
        width, height = request["size"]
        bgr = np.frombuffer(pixels, np.uint8).reshape(height, width, 3)
        frame = self._scaler.reformat(
            av.VideoFrame.from_ndarray(bgr[: self._stream.height, : self._stream.width], "bgr24"),
            format="yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
        )
        frame.pts, frame.time_base = request["tick"], self._tick
        self._encode(frame)

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            # It matters only for the last frame, as the others last until the next.
            packet.duration = self._duration
            self._output.mux(packet)

    def close(self) -> None:
        self._encode(None)
        self._output.close()


class _Server:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._video: _Reader | _Writer | None = None

    def answer(self) -> None:
        channel, video = self._channel, self._video
        word, request = channel.receive_text(), json.loads(channel.receive_text())
        reply: Message = {}
        planes: list[memoryview] = []
        if word == "open":
            address = channel.receive_text()
            pipe = channel.receive_descriptor() if request["pipe"] else None
            self._video = _Reader(request, address, pipe)
            reply = self._video.state
        elif word == "create":
            self._video = _Writer(request)
        elif word == "read" and isinstance(video, _Reader):
            frame, planes = video.read()
            reply = video.state | {"frame": frame}
        elif word == "write" and isinstance(video, _Writer):
            width, height = request["size"]
            video.write(request, channel.receive_bytes(width * height * 3))
        elif word == "close" and video is not None:
            video.close()
            self._video = None
        channel.send_success()
        channel.send_text(json.dumps(reply))
        for plane in planes:
            channel.send_bytes(plane)


def answer_requests(channel: Channel) -> None:
    # The log's errors are counted but never printed, since it quotes addresses with passwords.
    av.logging.set_level(av.logging.PANIC)
    logging.disable()
    warnings.simplefilter("ignore")  # PyAV warns of the options that are for other protocols.
    server = _Server(channel)
    while True:
        try:
            server.answer()
        except (av.FFmpegError, ValueError) as error:
            channel.send_failure(_cause(error), "io")
