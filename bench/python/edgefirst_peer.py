"""Amble against EdgeFirst's decoder, both called from Python, on the yolov8n case.

EdgeFirst has NEON kernels and none for x86, so on x86 this flatters Amble.
"""

import timeit
from pathlib import Path
from typing import Any

import numpy as np
from edgefirst import decoder as peer
from numpy.typing import NDArray

import amble

CASE = Path(__file__).resolve().parents[3] / "shared" / "cases" / "yolov8n"
SIDE = 640
# At a low threshold many scores are equal, and the two break those ties differently in NMS.
CONF = 0.25
IOU = 0.45
MOST_DETECTIONS = 300

Codes = list[NDArray[np.int8]]


def unpadded_frames(decoder: amble.Decoder) -> list[Codes]:
    """EdgeFirst takes channels last with no padding, so both sides get that."""
    sizes = decoder.buffer_sizes
    frames = []
    for frame in np.fromfile(CASE / "frames.bin", np.int8).reshape(-1, sum(sizes)):
        parts = zip(np.split(frame, np.cumsum(sizes)[:-1]), decoder.tensors, strict=True)
        frames.append([p.reshape(t.buffer_shape)[..., : t.shape[1]].copy() for p, t in parts])
    return frames


def grid_output(spec: amble.TensorSpec, kind: str, axis: str, index: int) -> dict[str, Any]:
    _, channels, height, width = spec.shape
    return {
        "name": f"{kind}_{index}",
        "type": kind,
        "stride": SIDE // width,
        "scale_index": index,
        "shape": [1, height, width, channels],
        "dshape": [{"batch": 1}, {"height": height}, {"width": width}, {axis: channels}],
        "dtype": "int8",
        "quantization": {"scale": spec.scale, "zero_point": spec.zero_point, "dtype": "int8"},
    } | ({"activation_required": "sigmoid"} if kind == "scores" else {})


def schema(specs: list[amble.TensorSpec]) -> dict[str, Any]:
    rows = sum(spec.shape[2] * spec.shape[3] for spec in specs[::2])

    def output(kind: str, axis: str, width: int, grids: list[dict[str, Any]]) -> dict[str, Any]:
        shapes = {
            "shape": [1, width, rows],
            "dshape": [{"batch": 1}, {axis: width}, {"num_boxes": rows}],
        }
        return {"name": kind, "type": kind, "decoder": "ultralytics", "outputs": grids} | shapes

    boxes = [grid_output(spec, "boxes", "num_features", i) for i, spec in enumerate(specs[::2])]
    scores = [grid_output(spec, "scores", "num_classes", i) for i, spec in enumerate(specs[1::2])]
    return {
        "schema_version": 2,
        "decoder_version": "yolov8",
        "outputs": [
            output("boxes", "box_coords", 4, boxes) | {"encoding": "dfl", "normalized": False},
            output("scores", "num_classes", 80, scores) | {"score_format": "per_class"},
        ],
    }


def require_same(ours: amble.Results, theirs: tuple[Any, ...]) -> None:
    """Equal scores may come in either order, so both sides are sorted."""
    boxes, scores, classes = theirs[:3]
    tables = [
        np.column_stack([ours.classes, ours.boxes, ours.scores * 1000]),
        np.column_stack([classes, np.reshape(boxes, (-1, 4)) * SIDE, scores * 1000]),
    ]
    first, second = (table[np.lexsort(np.round(table).T)] for table in tables)
    np.testing.assert_allclose(first, second, atol=0.02)


def compare() -> str:
    stored = amble.Decoder(CASE)
    specs = stored.tensors
    dense = [
        amble.TensorSpec(
            t.name, t.dtype, t.shape, scale=t.scale, zero_point=t.zero_point, order="nhwc"
        )
        for t in specs
    ]
    ours = amble.Decoder(CASE, tensors=dense)
    theirs = peer.Decoder(schema(specs), CONF, IOU, peer.Nms.ClassAware, (SIDE, SIDE))
    theirs.pre_nms_top_k = 0

    def times_for(frame: Codes) -> NDArray[np.float64]:
        tensors = [peer.Tensor(list(codes.shape), "int8", peer.TensorMemory.MEM) for codes in frame]
        for tensor, codes, spec in zip(tensors, frame, specs, strict=True):
            tensor.from_numpy(codes)
            tensor.set_quantization_per_tensor(spec.scale, spec.zero_point)
        sides = (
            lambda: ours(frame, conf=CONF, iou=IOU),
            lambda: theirs.decode(tensors, MOST_DETECTIONS),
        )
        require_same(sides[0](), sides[1]())
        turns = [
            [min(timeit.repeat(side, number=1, repeat=3)) for side in sides] for _ in range(40)
        ]
        return np.asarray(np.median(turns, axis=0))

    mine, other = 1e6 * np.mean([times_for(frame) for frame in unpadded_frames(stored)], axis=0)
    return f"amble_us={mine:.1f} edgefirst_us={other:.1f} edgefirst_ratio={other / mine:.1f}"


def main() -> None:
    if not CASE.exists():
        print("edgefirst skipped: needs the cases in ../shared")
        return
    print(f"edgefirst/warm/conf={CONF} {compare()}")


if __name__ == "__main__":
    main()
