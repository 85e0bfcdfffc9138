"""Order, queries, flushing, states and errors."""

import random
import subprocess
import threading

import cv2
import numpy as np
import pytest
import scenes
from pipelines import FRAME_TIME, PATIENCE, PLAIN, SINK, SOURCE, Frame, Gst, caps, frames_in

DEPTH = 4


def tiles_of(frames):
    return [[scenes.box(tile) for tile in range(6)].index(*frame.boxes) for frame in frames]


@pytest.fixture(scope="module")
def slow_device(package_of, tmp_path_factory):
    """Gives the property for a device that takes some milliseconds, and always finds tile 0."""
    folder = tmp_path_factory.mktemp("replay")
    cv2.imwrite(folder / "a.png", scenes.frame(0))
    record = ["amble", "run", package_of("boxes"), "a.png", "--record", "calls.bin"]
    subprocess.run(record, cwd=folder, check=True, capture_output=True)
    return lambda latency: f'device="replay:{folder}/calls.bin,latency={latency}"'


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """The start of a pipeline that can seek in 60 frames, of which frame i shows tile i % 6."""
    path = tmp_path_factory.mktemp("clip") / "clip.rgb"
    path.write_bytes(b"".join(scenes.frame(index % 6).tobytes() for index in range(60)))
    size = f"width={scenes.WIDTH} height={scenes.HEIGHT}"
    return f'filesrc location="{path}" ! rawvideoparse format=rgb {size} framerate=10/1'


def test_every_frame_leaves_in_order_before_the_end(launch, clip):
    arrivals = launch(f"{clip} ! AMBLE ! {SINK}").wait_for_end()
    assert arrivals[-1] == "eos"
    assert [frame.time for frame in frames_in(arrivals)] == [i * FRAME_TIME for i in range(60)]
    assert tiles_of(frames_in(arrivals)) == [i % 6 for i in range(60)]


def test_events_keep_their_places_among_the_frames(launch, slow_device):
    pipeline = launch(PLAIN, properties=slow_device(10))
    marks = iter([False, False, True, False, True, True, False])

    def mark(pad, _info):
        if next(marks):
            note = Gst.Structure.new_empty("note")
            pad.push_event(Gst.Event.new_custom(Gst.EventType.CUSTOM_DOWNSTREAM, note))
        return Gst.PadProbeReturn.OK

    pipeline.pad("source", "src").add_probe(Gst.PadProbeType.BUFFER, mark)
    for _ in range(7):
        pipeline.send(scenes.frame(0))
    pipeline["source"].emit("end-of-stream")
    order = ["F" if isinstance(item, Frame) else item for item in pipeline.wait_for_end()]
    text = " ".join(order).replace("custom-downstream", "note")
    assert text == "stream-start caps segment F F note F F note F note F F eos"


def test_frames_in_flight_keep_their_own_caps(launch, slow_device):
    pipeline = launch(PLAIN, properties=slow_device(10))
    zooms = [1, 1, 1, 2, 2, 1, 3]
    for zoom in zooms:
        width, height = scenes.WIDTH * zoom, scenes.HEIGHT * zoom
        pipeline.send(np.zeros((height, width, 3), np.uint8), caps(width=width, height=height))
    pipeline["source"].emit("end-of-stream")
    order = [a.boxes[0][2] if isinstance(a, Frame) else a for a in pipeline.wait_for_end()]
    assert order[3:] == [64, 64, 64, "caps", 128, 128, "caps", 64, "caps", 192, "eos"]


def test_it_takes_more_frames_while_one_is_held_up_but_no_more_than_it_declares(launch, clip):
    pipeline = launch(f"{clip} ! AMBLE ! {SINK}", playing=False)
    offered = threading.Semaphore(0)

    def count(_pad, _info):
        offered.release()
        return Gst.PadProbeReturn.OK

    pipeline.pad("amble", "sink").add_probe(Gst.PadProbeType.BUFFER, count)
    pipeline.set_state(Gst.State.PAUSED)  # The sink keeps the first frame waiting.
    for _ in range(DEPTH + 1):  # The last of these waits for room.
        assert offered.acquire(timeout=PATIENCE)
    assert not offered.acquire(timeout=0.2)
    pipeline.play()
    assert len(frames_in(pipeline.wait_for_end())) == 60


def test_a_frame_does_not_wait_for_the_next(launch, slow_device):
    pipeline = launch(f"{SOURCE} is-live=true ! AMBLE ! {SINK}", properties=slow_device(10))
    for index in range(3):
        pipeline.send(scenes.frame(0))
        assert pipeline.next_frame().time == index * FRAME_TIME


@pytest.mark.parametrize("after", ["", "! videoconvert ! video/x-raw,format=I420"])
def test_it_asks_upstream_for_the_buffers_that_it_holds(launch, after):
    pipeline = launch(f"{SOURCE} ! AMBLE {after} ! {SINK}")
    pipeline.send(scenes.frame(0))
    pipeline.next_frame()
    query = Gst.Query.new_allocation(Gst.Caps.from_string(caps()), True)
    assert pipeline.pad("source", "src").peer_query(query)
    _, size, fewest, most = query.parse_nth_allocation_pool(0)
    assert (size, fewest, most) == (scenes.frame(0).size, DEPTH, 0)


def test_one_buffer_in_a_pool_is_enough(launch):
    pipeline = launch(f"{PLAIN} enable-last-sample=false")
    pool = Gst.BufferPool.new()
    config = pool.get_config()
    Gst.BufferPool.config_set_params(config, None, scenes.frame(0).size, 1, 1)
    assert pool.set_config(config) and pool.set_active(True)

    def feed():
        for tile in range(6):
            _, buffer = pool.acquire_buffer(None)
            buffer.fill(0, scenes.frame(tile).tobytes())
            pipeline.send(buffer)
            del buffer

    feeder = threading.Thread(target=feed, daemon=True)
    feeder.start()
    assert tiles_of([pipeline.next_frame() for _ in range(6)]) == list(range(6))
    feeder.join()


def test_its_latency_covers_the_devices_time(launch, slow_device):
    source = f"{SOURCE} is-live=true min-latency=1000 max-latency=2000"
    pipeline = launch(f"{source} ! AMBLE ! {SINK}", properties=slow_device(80))
    pipeline.send(scenes.frame(0))
    while pipeline.message(Gst.MessageType.LATENCY).src != pipeline["amble"]:
        pass
    query = Gst.Query.new_latency()
    assert pipeline.pad("amble", "src").query(query)
    is_live, least, most = query.parse_latency()
    assert is_live and least > 80 * Gst.MSECOND and most == least + 1000


@pytest.mark.parametrize("state", ["PAUSED", "PLAYING"])
def test_no_old_frame_follows_a_flushing_seek(launch, clip, state):
    pipeline = launch(f"{clip} ! AMBLE ! {SINK}", playing=False)
    pipeline.set_state(getattr(Gst.State, state))
    flags = Gst.SeekFlags.FLUSH | Gst.SeekFlags.ACCURATE
    for start in [*random.Random(1).choices(range(60), k=15), 45]:
        pipeline.settle()
        assert pipeline.bin.seek_simple(Gst.Format.TIME, flags, start * FRAME_TIME)
    pipeline.play()
    # An earlier pass may have reached the end as well, so the bus cannot say when this one has.
    for _ in range(16):
        while pipeline.arrivals.get(timeout=PATIENCE) != "flush-stop":
            pass
    frames = frames_in(iter(lambda: pipeline.arrivals.get(timeout=PATIENCE), "eos"))
    assert [frame.time for frame in frames] == [i * FRAME_TIME for i in range(45, 60)]
    assert tiles_of(frames) == [i % 6 for i in range(45, 60)]


def test_a_seek_after_the_end_plays_again(launch, clip):
    pipeline = launch(f"{clip} ! AMBLE ! {SINK}")
    pipeline.wait_for_end()
    assert pipeline.bin.seek_simple(Gst.Format.TIME, Gst.SeekFlags.FLUSH, 0)
    assert len(frames_in(pipeline.wait_for_end())) == 60


def test_it_stops_with_frames_in_flight_and_starts_with_another_model(launch, clip, package_of):
    pipeline = launch(f"{clip} ! AMBLE ! {SINK}", playing=False)
    for running, stopped in [("PAUSED", "READY"), ("PLAYING", "NULL"), ("PLAYING", "READY")] * 2:
        pipeline.set_state(getattr(Gst.State, running))
        assert tiles_of([pipeline.next_frame()]) == [0]
        assert pipeline.set_state(getattr(Gst.State, stopped)) == Gst.StateChangeReturn.SUCCESS
        pipeline.arrived()
    pipeline.set_state(Gst.State.NULL)  # This empties the bus.
    pipeline["amble"].set_property("model", str(package_of("oriented")))
    pipeline.play()
    frames = frames_in(pipeline.wait_for_end())
    assert [frame.entries[0].angle for frame in frames] == [scenes.ANGLE] * 60


def test_it_ends_when_downstream_has_had_enough(launch):
    pipeline = launch(f"videotestsrc ! {caps()} ! AMBLE ! identity eos-after=5 ! {SINK}")
    assert 0 < len(frames_in(pipeline.wait_for_end())) <= 5


def test_an_unlinked_pad_is_an_error_even_for_the_last_frame(launch):
    pipeline = launch(f"videotestsrc num-buffers=1 ! {caps()} ! AMBLE {SINK}")
    assert "not-linked" in pipeline.message(Gst.MessageType.ERROR).parse_error()[1]


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("model", None, "the property 'model'"),
        ("model", "/missing/100%s.amble", "/missing/100%s.amble"),
        ("model", __file__, "test_gst_streaming.py"),
        ("device", "unheard", "there is no device 'unheard'; use one of emulator"),
    ],
    ids=["no model", "missing", "not a model", "device"],
)
def test_a_bad_property_is_explained_and_can_be_corrected(launch, name, value, expected):
    pipeline = launch(PLAIN, playing=False)
    right = pipeline["amble"].get_property(name)
    pipeline["amble"].set_property(name, value)
    assert pipeline.set_state(Gst.State.PLAYING) == Gst.StateChangeReturn.FAILURE
    assert expected in pipeline.error()
    pipeline.set_state(Gst.State.NULL)
    pipeline["amble"].set_property(name, right)
    pipeline.play()
    pipeline.send(scenes.frame(3))
    assert tiles_of(pipeline.finish()) == [3]


def test_a_devices_failure_follows_the_good_frames(launch, clip, blank_device):
    pipeline = launch(f"{clip} ! AMBLE ! {SINK}", properties=f'device="{blank_device}:8"')
    assert "the chip is 100% too hot" in pipeline.error()
    pipeline.set_state(Gst.State.NULL)
    assert [frame.time for frame in frames_in(pipeline.arrived())] == [
        i * FRAME_TIME for i in range(7)
    ]


def test_a_short_buffer_is_an_error_after_the_good_frames(launch, slow_device):
    pipeline = launch(PLAIN, properties=slow_device(10))
    for pixels in (scenes.frame(0), scenes.frame(0), scenes.frame(0)[:100]):
        pipeline.send(pixels)
    assert "57600 bytes cannot be read as the 192x128 RGB frame" in pipeline.error()
    assert len(frames_in(pipeline.arrived())) == 2
