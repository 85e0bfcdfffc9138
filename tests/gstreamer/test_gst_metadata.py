"""Each task's results, as GStreamer's analytics library reads them."""

import numpy as np
import pytest
import scenes
from pipelines import PLAIN, SINK, SOURCE, Detection, Gst, Regions, caps


def run_one(launch, model, pixels):
    pipeline = launch(PLAIN, model)
    pipeline.send(pixels)
    return pipeline.next_frame()


def painted(regions):
    """The regions in an image of the whole frame."""
    whole = np.zeros((scenes.HEIGHT, scenes.WIDTH), int)
    x, y, width, height = regions.window
    whole[y : y + height, x : x + width] = regions.pixels
    return whole


def test_boxes(launch):
    frame = run_one(launch, "boxes", scenes.frame(2, (150, 0, 0)) | scenes.frame(3))
    assert frame.entries == [
        Detection("grün", scenes.box(3), 0, pytest.approx(1, abs=0.01)),
        Detection("red", scenes.box(2), 0, pytest.approx(150 / 255, abs=0.01)),
    ]


def test_a_frame_with_no_results_has_an_empty_meta(launch):
    assert run_one(launch, "boxes", scenes.frame(0, 0)).entries == []


def test_conf_may_change_while_playing(launch):
    pipeline = launch(PLAIN, properties="conf=0.7")
    pipeline.send(scenes.frame(2, (150, 0, 0)))
    assert pipeline.next_frame().boxes == []
    pipeline["amble"].set_property("conf", 0.5)
    pipeline.send(scenes.frame(2, (150, 0, 0)))
    assert pipeline.next_frame().boxes == [scenes.box(2)]


def test_an_oriented_box(launch):
    [found] = run_one(launch, "oriented", scenes.frame(4)).entries
    assert (found.box, found.angle) == (scenes.box(4), pytest.approx(scenes.ANGLE))


def test_each_box_has_its_keypoints(launch):
    frame = run_one(launch, "keypoints", scenes.frame(5) | scenes.frame(1, (200, 0, 0)))
    for found, tile in zip(frame.of_type(Detection), (5, 1), strict=True):
        [points] = found.related
        expected = scenes.POINTS + [*scenes.corner(tile), 0]
        np.testing.assert_allclose(points["keypoints"], expected, atol=0.01)


def test_each_box_has_its_mask(launch):
    shapes = [scenes.frame(4), scenes.frame(2, (255, 0, 0))]
    shapes[0][64:80, 64:96] = 0
    shapes[1][32:64, 128:160] = 0
    frame = run_one(launch, "masks", shapes[0] | shapes[1])
    assert frame.boxes == [scenes.box(4), scenes.box(2)]
    for number, found in enumerate(frame.of_type(Detection), 1):
        [mask] = found.related
        assert mask.ids == [0, number]
        # Resizing rounds the corners.
        assert np.sum(painted(mask) != number * shapes[number - 1].any(axis=2)) < 20


def test_classification(launch):
    pixels = np.full((scenes.HEIGHT, scenes.WIDTH, 3), (100, 20, 200), np.uint8)
    [classes] = run_one(launch, "classes", pixels).entries
    assert classes == [
        ("blue", pytest.approx(200 / 255, abs=0.01)),
        ("red", pytest.approx(100 / 255, abs=0.01)),
    ]


@pytest.mark.parametrize(
    ("model", "labels"),
    [("class map", ["dark", "red", "blue"]), ("300 classes", ["0", "297", "299"])],
)
def test_a_class_map(launch, model, labels):
    pixels = scenes.frame(1, (255, 0, 0)) | scenes.frame(3, (0, 0, 255))
    [regions] = run_one(launch, model, pixels).of_type(Regions)
    [classes] = regions.related
    label_of = {region: label for region, (label, _) in zip(regions.ids, classes, strict=True)}
    expected = np.array(labels)[pixels[..., 0] // 255 + 2 * (pixels[..., 2] // 255)]
    np.testing.assert_array_equal(
        np.vectorize(label_of.get, otypes=["U8"])(painted(regions)), expected
    )


def test_planes_may_overlap(launch):
    pixels = scenes.frame(1, (255, 0, 255)) | scenes.frame(3, (0, 0, 255))
    red, blue = run_one(launch, "planes", pixels).of_type(Regions)
    for regions, color in ((red, 0), (blue, 2)):
        np.testing.assert_array_equal(painted(regions), (color + 1) * (pixels[..., color] // 255))
        assert regions.related[0][color + 1][0] == scenes.LABELS[color]


def test_a_second_model_adds_to_the_first(launch, package_of):
    pipeline = launch(f'{SOURCE} ! AMBLE ! amble model="{package_of("classes")}" ! {SINK}')
    pipeline.send(scenes.frame(1))
    found, classes = pipeline.next_frame().entries
    assert (found.box, classes[0][0]) == (scenes.box(1), "grün")


def test_another_branch_of_a_tee_gets_no_metadata(launch):
    branches = f"tee name=t ! queue ! AMBLE ! fakesink t. ! queue ! {SINK}"
    pipeline = launch(f"{SOURCE} ! {branches}")
    for tile in range(6):
        pipeline.send(scenes.frame(tile))
    assert [frame.entries for frame in pipeline.finish()] == [None] * 6


def test_a_reused_buffer_keeps_no_old_results(launch):
    source = f"videotestsrc pattern=blue num-buffers=40 ! {caps('NV12')}"
    arrivals = launch(f"{source} ! AMBLE ! {SINK} enable-last-sample=false").wait_for_end()
    assert [len(frame.boxes) for frame in arrivals if not isinstance(frame, str)] == [6] * 40


def test_the_stock_tracker_follows_each_object(launch):
    pipeline = launch(f"{SOURCE} ! AMBLE ! ioutracker ! {SINK}")
    for strengths in ((250, 150), (150, 250), (250, 150)):  # The boxes change places in the list.
        pipeline.send(scenes.frame(0, (strengths[0], 0, 0)) | scenes.frame(5, (strengths[1], 0, 0)))
    frames = pipeline.finish()
    assert frames[0].boxes == frames[1].boxes[::-1]
    tracks = [{d.box: d.related for d in frame.of_type(Detection)} for frame in frames]
    assert tracks[0] == tracks[1] == tracks[2]
    [first], [second] = tracks[0].values()
    assert first != second


def test_the_stock_overlay_draws_each_frames_own_box(launch, stock_overlay):
    overlay = "objectdetectionoverlay draw-labels=false"
    # Debian's overlay starts only after an allocation query, which the converter makes.
    source = f"{SOURCE} ! videoconvert ! {caps('RGBx')}"
    pipeline = launch(f"{source} ! AMBLE ! {overlay} ! {SINK}")
    for pixels in (scenes.frame(1), scenes.frame(4), scenes.frame(0, 0)):
        pipeline.send(pixels)
    shape = (scenes.HEIGHT, scenes.WIDTH, 4)
    # The outline is white, and nothing else has any red.
    *drawn, empty = (
        np.frombuffer(f.data, np.uint8).reshape(shape)[..., 0] for f in pipeline.finish()
    )
    for red, tile in zip(drawn, (1, 4), strict=True):
        outline = np.argwhere(red > 127)[:, ::-1]
        x, y = scenes.corner(tile)
        np.testing.assert_allclose(
            [outline.min(0), outline.max(0)], [[x, y], [x + 64, y + 64]], atol=2
        )
    assert not empty.any()


def test_a_model_with_no_metadata_is_refused(launch):
    pipeline = launch(PLAIN, "raw", playing=False)
    assert pipeline.set_state(Gst.State.PAUSED) == Gst.StateChangeReturn.FAILURE
    assert "task is raw" in pipeline.error()
