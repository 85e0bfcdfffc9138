"""Drives a real pipeline, and reads its analytics metadata with GStreamer's own functions."""

import queue
from dataclasses import dataclass, field

import gi
import numpy as np
import scenes

gi.require_versions({"Gst": "1.0", "GstVideo": "1.0", "GstAnalytics": "1.0"})
from gi.repository import GLib, Gst, GstAnalytics, GstVideo  # noqa: E402

PATIENCE = 30  # Seconds, which only a failing test spends.
FRAME_TIME = Gst.SECOND // 10
SOURCE = "appsrc name=source format=time"
SINK = "fakesink name=sink"
PLAIN = f"{SOURCE} ! AMBLE ! {SINK}"


def caps(format="RGB", width=scenes.WIDTH, height=scenes.HEIGHT, more=""):
    return f"video/x-raw,format={format},width={width},height={height},framerate=10/1{more}"


def bytes_of(buffer):
    return buffer.extract_dup(0, buffer.get_size())


@dataclass
class Detection:
    label: str
    box: tuple
    angle: float
    score: float
    related: list = field(default_factory=list)


@dataclass
class Regions:
    window: tuple
    pixels: np.ndarray
    ids: list
    related: list = field(default_factory=list)


def read_regions(entry):
    image, *window = entry.get_mask()
    layout = GstVideo.buffer_get_video_meta(image)
    kind = {GstVideo.VideoFormat.GRAY8: np.uint8, GstVideo.VideoFormat.GRAY16_LE: "<u2"}
    rows = np.frombuffer(bytes_of(image), np.uint8).reshape(layout.height, layout.stride[0])
    ids = [entry.get_region_id(i) for i in range(entry.get_region_count())]
    return Regions(tuple(window), rows.view(kind[layout.format])[:, : layout.width], ids)


def read_entry(meta, index):
    """A Detection, Regions, a list of (label, score), a named tensor, or the number of a track."""
    if (found := meta.get_od_mtd(index))[0]:
        _, *box, angle, score = found[1].get_oriented_location()
        return Detection(GLib.quark_to_string(found[1].get_obj_type()), tuple(box), angle, score)
    if (found := meta.get_segmentation_mtd(index))[0]:
        return read_regions(found[1])
    if (found := meta.get_cls_mtd(index))[0]:
        places = range(found[1].get_length())
        return [
            (GLib.quark_to_string(found[1].get_quark(i)), found[1].get_level(i)) for i in places
        ]
    if (found := meta.get_tensor_mtd(index))[0]:
        tensor = found[1].get_tensor()
        values = np.frombuffer(bytes_of(tensor.data), np.float32).reshape(tensor.get_dims())
        return {GLib.quark_to_string(tensor.id): values}
    return meta.get_tracking_mtd(index)[1].get_info()[1]


@dataclass
class Frame:
    time: int
    data: bytes
    is_cropped: bool
    entries: list | None  # None if the buffer has no analytics meta.

    def of_type(self, kind):
        return [entry for entry in self.entries if isinstance(entry, kind)]

    @property
    def boxes(self):
        return [detection.box for detection in self.of_type(Detection)]


def read_frame(buffer):
    entries = None
    if meta := GstAnalytics.buffer_get_analytics_relation_meta(buffer):
        entries = [read_entry(meta, i) for i in range(GstAnalytics.relation_get_length(meta))]
        for first, entry in enumerate(entries):
            if isinstance(entry, Detection | Regions):
                entry.related = [e for i, e in enumerate(entries) if meta.get_relation(first, i)]
    is_cropped = buffer.get_meta(GstVideo.video_crop_meta_api_get_type()) is not None
    return Frame(buffer.pts, bytes_of(buffer), is_cropped, entries)


class Pipeline:
    """Feeds the element `source`, and records what reaches the element `sink`."""

    def __init__(self, text):
        self.bin = Gst.parse_launch(text)
        self.arrivals = queue.Queue()  # Frames, and the names of events.
        self.sent = 0
        kinds = Gst.PadProbeType
        watched = kinds.BUFFER | kinds.EVENT_DOWNSTREAM | kinds.EVENT_FLUSH
        self.pad("sink", "sink").add_probe(watched, self._record)

    def _record(self, _pad, info):
        if info.type & Gst.PadProbeType.BUFFER:
            self.arrivals.put(read_frame(info.get_buffer()))
        else:
            self.arrivals.put(Gst.EventType.get_name(info.get_event().type))
        return Gst.PadProbeReturn.OK

    def __getitem__(self, name):
        return self.bin.get_by_name(name)

    def pad(self, element, name):
        return self[element].get_static_pad(name)

    def set_state(self, state):
        return self.bin.set_state(state)

    def play(self):
        assert self.set_state(Gst.State.PLAYING) != Gst.StateChangeReturn.FAILURE, self.error()

    def settle(self):
        assert self.bin.get_state(PATIENCE * Gst.SECOND)[0] == Gst.StateChangeReturn.SUCCESS

    def send(self, pixels, described=None):
        """Sends an array or a buffer as the next frame, with new caps if they differ."""
        buffer = pixels
        if isinstance(pixels, np.ndarray):
            buffer = Gst.Buffer.new_wrapped(pixels.tobytes())
        buffer.pts, buffer.duration = self.sent * FRAME_TIME, FRAME_TIME
        self.sent += 1
        sample = Gst.Sample.new(buffer, Gst.Caps.from_string(described or caps()), None, None)
        self["source"].emit("push-sample", sample)

    def next_frame(self):
        while not isinstance(arrival := self.arrivals.get(timeout=PATIENCE), Frame):
            pass
        return arrival

    def message(self, kinds):
        message = self.bin.get_bus().timed_pop_filtered(PATIENCE * Gst.SECOND, kinds)
        assert message is not None
        return message

    def error(self):
        return self.message(Gst.MessageType.ERROR).parse_error()[0].message

    def arrived(self):
        return [self.arrivals.get() for _ in range(self.arrivals.qsize())]

    def wait_for_end(self):
        message = self.message(Gst.MessageType.EOS | Gst.MessageType.ERROR)
        assert message.type == Gst.MessageType.EOS, message.parse_error()
        return self.arrived()

    def finish(self):
        """Ends the stream, and returns the frames that have not been taken."""
        self["source"].emit("end-of-stream")
        return frames_in(self.wait_for_end())


def frames_in(arrivals):
    return [arrival for arrival in arrivals if isinstance(arrival, Frame)]
