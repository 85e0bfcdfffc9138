"""The element reads each frame as its caps, metas and tags describe it."""

import numpy as np
import pytest
import scenes
from pipelines import PLAIN, SINK, SOURCE, Gst, GstVideo, caps

# A wrong matrix or range moves the score of either by 0.03 or more.
RED, BLUE = (200, 40, 30), (20, 50, 215)
# The shares of red and of blue in luma, and whether the range is full.
COLORIMETRIES = {
    "bt601": (0.299, 0.114, False),
    "bt709": (0.2126, 0.0722, False),
    "bt2020": (0.2627, 0.0593, False),
    "1:4:0:0": (0.299, 0.114, True),
    "1:3:5:1": (0.2126, 0.0722, True),
}
PACKED = {"RGB": [0, 1, 2], "BGR": [2, 1, 0], "RGBA": [0, 1, 2, 3], "BGRA": [2, 1, 0, 3]}
PACKED |= {"RGBx": PACKED["RGBA"], "BGRx": PACKED["BGRA"]}


def planes_of(rgb, format, colorimetry):
    """The rows of each plane, by the formulas of the standards."""
    if format in PACKED:
        return [np.dstack([rgb, rgb[..., :1] * 0 + 255])[..., PACKED[format]].reshape(len(rgb), -1)]
    red, blue, is_full = COLORIMETRIES[colorimetry]
    y = rgb @ [red, 1 - red - blue, blue]
    u, v = (rgb[..., 2] - y) / (2 - 2 * blue), (rgb[..., 0] - y) / (2 - 2 * red)
    if not is_full:
        y, u, v = 16 + y * 219 / 255, u * 224 / 255, v * 224 / 255
    y, u, v = (np.rint(plane).astype(np.uint8) for plane in (y, u + 128, v + 128))

    def woven(*parts):
        return np.dstack(parts).reshape(len(parts[0]), -1)

    if format == "YUY2":
        return [woven(y[:, ::2], u[:, ::2], y[:, 1::2], v[:, ::2])]
    u, v = u[::2, ::2], v[::2, ::2]
    colors = {"NV12": [woven(u, v)], "NV21": [woven(v, u)], "I420": [u, v], "YV12": [v, u]}
    return [y, *colors[format]]


def padded_buffer(planes, format):
    """Each plane has its own stride and offset, as a hardware decoder's may."""
    data, offsets, strides = b"", [0] * 4, [0] * 4
    for index, plane in enumerate(planes):
        rows = np.pad(plane, [(0, 3), (0, 20 + 4 * index)], constant_values=255)
        data += b"\xff" * 64
        offsets[index], strides[index] = len(data), rows.shape[1]
        data += rows.tobytes()
    buffer = Gst.Buffer.new_wrapped(data)
    layout = (scenes.WIDTH, scenes.HEIGHT, len(planes), offsets, strides)
    GstVideo.buffer_add_video_meta_full(
        buffer, 0, GstVideo.VideoFormat.from_string(format), *layout
    )
    return buffer


@pytest.mark.parametrize("format", ["NV12", "I420", "NV21", "YV12", "YUY2", *PACKED])
def test_each_format_gives_the_true_colours(launch, format):
    pipeline = launch(PLAIN)
    rgb = scenes.frame(1, RED) | scenes.frame(5, BLUE)
    for colorimetry in ["sRGB"] if format in PACKED else COLORIMETRIES:
        planes = planes_of(rgb, format, colorimetry)
        dense = np.concatenate([plane.ravel() for plane in planes])
        for pixels in (dense, padded_buffer(planes, format)):
            pipeline.send(pixels, caps(format, more=f",colorimetry=(string){colorimetry}"))
            frame = pipeline.next_frame()
            assert frame.boxes == [scenes.box(5), scenes.box(1)], colorimetry
            assert [found.label for found in frame.entries] == ["blue", "red"]
            scores = [found.score for found in frame.entries]
            assert scores == pytest.approx([215 / 255, 200 / 255], abs=0.015), colorimetry
            assert pixels is not dense or frame.data == dense.tobytes()


def test_a_grey_frame(launch):
    pipeline = launch(PLAIN)
    pipeline.send(scenes.frame(2, (200, 0, 0))[..., 0], caps("GRAY8"))
    [found] = pipeline.next_frame().entries
    assert (found.box, found.score) == (scenes.box(2), pytest.approx(200 / 255, abs=0.01))


def test_rows_are_rounded_up_to_four_bytes(launch):
    pipeline = launch(PLAIN)
    rows = scenes.frame(3)[:, :191].reshape(scenes.HEIGHT, -1)
    pipeline.send(np.pad(rows, [(0, 0), (0, 3)], constant_values=255), caps(width=191))
    np.testing.assert_allclose(pipeline.next_frame().boxes, [scenes.box(3)], atol=2)


@pytest.mark.parametrize("model", ["boxes", "keypoints", "masks", "class map", "planes"])
def test_a_crop_meta_gives_the_results_of_the_cropped_picture(launch, model):
    picture = scenes.frame(4)
    plain = launch(PLAIN, model)
    plain.send(picture)
    # This sink takes a crop meta, so videocrop attaches one in place of copying.
    crop = "videocrop left=13 right=11 top=7 bottom=9"
    cropped = launch(f"{SOURCE} ! {crop} ! AMBLE ! fakevideosink name=sink sync=false", model)
    stored = np.pad(picture, [(7, 9), (13, 11), (0, 0)], constant_values=255)
    cropped.send(stored, caps(width=216, height=144))
    expected, frame = plain.next_frame(), cropped.next_frame()
    assert frame.is_cropped and expected.entries
    with np.printoptions(threshold=10**6, precision=2):
        assert list(map(described, frame.entries)) == list(map(described, expected.entries))


def described(entry):
    fields = getattr(entry, "__dict__", {"value": entry})
    return {name: str(value) for name, value in fields.items() if name != "related"}


@pytest.mark.parametrize(
    ("orientation", "store"),
    [
        ("rotate-90", lambda upright: np.rot90(upright, 1)),
        ("rotate-180", lambda upright: np.rot90(upright, 2)),
        ("rotate-270", lambda upright: np.rot90(upright, 3)),
    ],
)
def test_the_network_sees_a_tagged_frame_upright(launch, orientation, store):
    tag = f"taginject tags=image-orientation={orientation}"
    pipeline = launch(f"{SOURCE} ! {tag} ! AMBLE ! {SINK}", "keypoints")
    upright = scenes.frame(0)
    x, y = scenes.POINTS[0, :2].astype(int)
    upright[y - 1 : y + 1, x - 1 : x + 1, 0] = 255
    stored = store(upright)
    pipeline.send(stored, caps(width=stored.shape[1], height=stored.shape[0]))
    found, points = pipeline.next_frame().entries
    top, left = np.argwhere(stored[..., 1]).min(axis=0)
    assert found.box == (left, top, scenes.TILE, scenes.TILE)
    marked = np.argwhere(stored[..., 0]).mean(axis=0)[::-1] + 0.5
    np.testing.assert_allclose(points["keypoints"][0, :2], marked, atol=0.01)


def test_other_formats_are_negotiated_away(launch):
    source = f"videotestsrc pattern=blue num-buffers=1 ! {caps('Y444')}"
    *_, frame, _ = launch(f"{source} ! videoconvert ! AMBLE ! {SINK}").wait_for_end()
    assert [found.label for found in frame.entries] == ["blue"] * 6
