"""Generated TFLite files give the results that LiteRT gives when it runs the whole file."""

import json
import subprocess
import zipfile

import amble._detector_schema as detector
import nets
import numpy as np
import pytest
from flat import labelled, meta, normalised, packed, run_litert, table

import amble

TYPES = ["uint8", "int8", "float32"]
REGULAR = {"use_regular_nms": True, "detections_per_class": 7}


def run(path, **options):
    with amble.load(path, engine="fused", trial=False) as model:
        return model(nets.frame(), "rgb", **options)


def rows(boxes, classes, scores):
    """Detections in an order that does not depend on ties."""
    found = np.column_stack([classes, boxes, scores])
    return found[np.lexsort(found.round(2).T[::-1])]


def ssd_rows(contents, dtype):
    boxes, classes, scores, count = run_litert(contents, nets.as_input(nets.frame(), dtype))
    kept = (scores[0] > 0.25) if scores.shape[1] > 20 else np.arange(int(count[0]))
    corners = np.clip(boxes[0, kept][:, [1, 0, 3, 2]], 0, 1) * nets.SIDE
    return rows(corners, classes[0, kept], scores[0, kept])


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        *((dtype, {}) for dtype in TYPES),
        ("int8", {"background": False}),
        ("uint8", {"nms_score_threshold": 0.5, "max_detections": 19, "nms_iou_threshold": 0.05}),
        ("float32", REGULAR),
        ("float32", REGULAR | {"max_detections": 5}),
        ("float32", {"max_classes_per_detection": 2}),
    ],
)
def test_the_detection_operator(dtype, options, save):
    contents = nets.ssd(dtype, **options)
    found, expected = run(save(contents)), ssd_rows(contents, dtype)
    assert len(expected) >= 5
    np.testing.assert_allclose(rows(found.boxes, found.classes, found.scores), expected, atol=1e-3)
    assert found.labels == [nets.CLASSES[number] for number in found.classes]


def test_the_decoder_reads_the_codes_of_the_last_layers(save):
    decoder = amble.Decoder(save(nets.ssd("uint8")))
    assert decoder.fused
    assert [(t.dtype, t.shape) for t in decoder.tensors] == [("uint8", (1, 8, 8, 8))] * 2


def test_a_task_may_name_the_files_own_outputs(save):
    contents = nets.ssd("float32")
    task = {"task": "detect", "boxes": "found:0[0, *, :]", "classes": "found:1[0, *]", "nms": False}
    task |= {"scores": "found:2[0, *]", "box_format": "yxyx", "box_units": "fraction"}
    with amble.load(save(contents), task=task, trial=False) as model:
        found = model(nets.frame(), "rgb")
    expected = ssd_rows(contents, "float32")
    np.testing.assert_allclose(rows(found.boxes, found.classes, found.scores), expected, atol=1e-3)


def test_anchors_in_the_metadata_mean_what_the_operators_do(save):
    net = nets.Layers("int8")
    outputs = net.boxes_and_logits(3)
    anchors = [
        table(detector.FixedAnchorT, yCenter=y, xCenter=x, height=height, width=width)
        for y, x, height, width in nets.ANCHORS
    ]
    fixed = table(detector.FixedAnchorsSchemaT, anchors=anchors)
    decoding = table(detector.TensorsDecodingOptionsT, numClasses=3, numBoxes=128, numCoords=4)
    decoding.yScale, decoding.xScale, decoding.hScale, decoding.wScale = nets.SCALES.values()
    decoding.applyExponentialOnBoxSize = decoding.sigmoidScore = True
    stated = table(detector.ObjectDetectorOptionsT, tensorsDecodingOptions=decoding)
    stated.ssdAnchorsOptions = table(detector.SsdAnchorsOptionsT, fixedAnchorsSchema=fixed)
    custom = table(
        meta.CustomMetadataT, name="DETECTOR_METADATA", data=list(packed(stated, b"V001"))
    )
    net.describe([normalised([127.5], [127.5])], [labelled("names.txt")], [custom])
    path = save(net.file(outputs[::-1], {"names.txt": "\n".join(nets.CLASSES)}))
    found = run(path, conf=0.5, iou=0.4, class_agnostic=True, max_detections=20)
    expected = ssd_rows(nets.ssd("int8", background=False), "int8")
    np.testing.assert_allclose(rows(found.boxes, found.classes, found.scores), expected, atol=1e-3)


@pytest.mark.parametrize("dtype", TYPES)
def test_a_classifier(dtype, save):
    contents = nets.classifier(dtype)
    (expected,) = run_litert(contents, nets.as_input(nets.frame(), dtype))
    found = run(save(contents))
    assert found.labels == [nets.CLASSES[number] for number in np.argsort(-expected[0])]
    np.testing.assert_allclose(found.scores, np.sort(expected[0])[::-1], atol=1 / 256)


def test_each_colour_is_normalised_as_the_metadata_says(save):
    mean, std = [120, 110, 100], [60, 50, 70]
    contents = nets.classifier("float32", mean, std)
    (expected,) = run_litert(contents, np.float32((nets.frame() - np.array(mean)) / std)[None])
    np.testing.assert_allclose(run(save(contents)).scores, np.sort(expected[0])[::-1], atol=1e-5)


def test_an_operator_with_no_translation_stays_in_the_core(save):
    contents = nets.classifier("float32", last="REVERSE_V2")
    (expected,) = run_litert(contents, nets.as_input(nets.frame(), "float32"))
    found = run(save(contents))
    np.testing.assert_allclose(expected[0, found.classes], found.scores, atol=1e-5)


@pytest.mark.parametrize(("dtype", "chooses"), [("int8", False), ("float32", True)])
def test_a_segmenter(dtype, chooses, save):
    contents = nets.segmenter(dtype, chooses)
    (expected,) = run_litert(contents, nets.as_input(nets.frame(), dtype))
    classes = expected[0] if chooses else expected[0].argmax(-1)
    assert np.mean(run(save(contents)).class_map == classes) > 0.995


def test_integers_from_the_core_stay_there_until_they_are_results(save):
    contents = nets.segmenter("float32", True, mirrors=True)
    (expected,) = run_litert(contents, nets.as_input(nets.frame(), "float32"))
    with amble.load(
        save(contents), task={"task": "segment", "classes": "map"}, engine="fused"
    ) as model:
        assert np.mean(model(nets.frame(), "rgb").class_map == expected[0]) > 0.995


def test_a_package_needs_only_the_host_library(save, tmp_path):
    contents = nets.ssd("uint8")
    package = amble.compile(save(contents), tmp_path / "ssd.amble", trial=False)
    with amble.load(package, "litert") as model:
        found = model(nets.frame(), "rgb")
    expected = ssd_rows(contents, "uint8")
    np.testing.assert_allclose(rows(found.boxes, found.classes, found.scores), expected, atol=1e-3)

    with amble.Context("litert") as context:
        buffers = context.load_model(package).run([nets.frame()[None]])
    frames = save(b"".join(buffer.tobytes() for buffer in buffers), "frames.bin")
    printed = subprocess.check_output(["amble_host_command", "decode", package, frames, "--json"])
    scores = [detection["score"] for detection in json.loads(printed)["detections"]]
    np.testing.assert_allclose(scores, np.sort(expected[:, -1])[::-1], atol=1e-4)


def test_a_package_has_a_witness_of_litert_itself(save, tmp_path):
    contents = nets.ssd("int8")
    package = amble.compile(save(contents), tmp_path / "ssd.amble", trial=False)
    with zipfile.ZipFile(package) as archive:
        core = archive.read("core.tflite")

    def takes_bgr(inputs):
        return run_litert(core, np.ascontiguousarray(inputs[0][..., ::-1]), real=False)

    described = {"inputs": amble.load(package).inputs, "outputs": amble.Decoder(package).tensors}
    with amble.load(package, takes_bgr, **described) as model:
        np.testing.assert_allclose(model(nets.frame(), "rgb").scores, run(save(contents)).scores)


def exported(task, **more):
    return {
        "metadata.json": json.dumps({"task": task, "names": dict(enumerate(nets.CLASSES)), **more})
    }


def one_row(columns, values, scale):
    codes = np.full((1, columns, 84), -128, np.int8)
    codes[0, :, 9] = np.round(np.divide(values, scale)) - 128
    return codes


@pytest.mark.parametrize(("scale", "side"), [(1 / 200, 1), (1 / 4, 64)])
def test_the_range_of_boxes_shows_their_units(scale, side, save):
    output = {"shape": (1, 7, 84), "dtype": "int8", "scale": scale, "zero": -128}
    decoder = amble.Decoder(save(nets.accelerated([output], exported("detect"))), engine="fused")
    found = decoder(
        [one_row(7, [0.5 * side, 0.25 * side, 0.25 * side, 0.5 * side, 0, 0.75, 0], scale)]
    )
    np.testing.assert_allclose(found.boxes, [[24, 0, 40, 32]], atol=1e-3)
    assert found.labels == ["bee"]


def test_boxes_of_unknown_units_are_refused(save):
    with pytest.raises(amble.Error, match="fractions of the input or pixels"):
        amble.Decoder(save(nets.accelerated([{"shape": (1, 7, 84)}], exported("detect"))))


def test_prototypes_may_have_their_channels_last(save):
    codes = {"dtype": "int8", "scale": 1 / 200, "zero": -128}
    outputs = [
        {"shape": (1, 16, 16, 2), "dtype": "int8", "scale": 0.1},
        {"shape": (1, 9, 84), **codes},
    ]
    decoder = amble.Decoder(save(nets.accelerated(outputs, exported("segment"))), engine="fused")
    prototypes = np.full((1, 16, 16, 2), -10, np.int8)
    prototypes[0, :4, :, 1] = 10
    found = decoder([prototypes, one_row(9, [0.5, 0.5, 1, 1, 0.75, 0, 0, 0, 1], 1 / 200)])
    expected = np.zeros((64, 64), bool)
    expected[:16] = True
    np.testing.assert_array_equal(found.mask(0), expected)


def test_keypoints(save):
    output = {"shape": (1, 10, 84), "dtype": "int8", "scale": 1 / 200, "zero": -128}
    decoder = amble.Decoder(save(nets.accelerated([output], exported("pose", kpt_shape=[1, 3]))))
    found = decoder([one_row(10, [0.5, 0.5, 0.5, 0.5, 0.75, 0, 0, 0.25, 0.75, 0.9], 1 / 200)])
    np.testing.assert_allclose(found.keypoints, [[[16, 48, 0.9]]], atol=1e-3)


def test_the_range_of_imagenets_pixels_is_not_believed(save):
    scores = [{"shape": (1, 10), "dtype": "int8", "scale": 1 / 256, "zero": -128}]
    white = np.full((64, 64, 3), 255, np.uint8)
    assert (amble.Preprocessor(save(nets.accelerated(scores)))(white, "rgb") == 127).all()
    doubtful = save(nets.accelerated(scores, input_scale=0.01866, input_zero=-14))
    with pytest.raises(amble.Error, match="--mean and --std"):
        amble.Preprocessor(doubtful)
    with amble.load(doubtful, lambda inputs: [inputs[0].ravel()[:10]], mean=0, std=255) as model:
        np.testing.assert_allclose(model(white, "rgb").scores, (40 + 128) / 256)
