"""Small untrained models with the structure of those that people publish as TFLite files."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flat import Net, labelled, normalised, table

SIDE = 32
CLASSES = ["ant", "bee", "cat"]
CELLS = np.stack(np.meshgrid(np.arange(8), np.arange(8), indexing="ij"), -1).reshape(-1, 2)
# Two for each cell, as y, x, height and width.
ANCHORS = np.hstack([(CELLS.repeat(2, 0) + 0.5) / 8, np.tile([[0.3, 0.2], [0.2, 0.4]], (64, 1))])
SCALES = {"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0}


def frame(seed=1):
    return np.random.default_rng(seed).integers(0, 256, (SIDE, SIDE, 3), np.uint8)


def as_input(pixels, dtype):
    """A frame as the input of these models, which all take -1 to 1."""
    values = {"uint8": pixels, "int8": pixels - 128.0, "float32": pixels / 127.5 - 1}[dtype]
    return values.astype(dtype)[None]


class Layers(Net):
    def __init__(self, dtype):
        super().__init__()
        self.dtype, self.rng = dtype, np.random.default_rng(3)
        self.image = self.input((1, SIDE, SIDE, 3), **self.codes(1 / 128), name="image")

    def codes(self, step):
        """The type of a tensor that has such steps on both sides of zero."""
        if self.dtype == "float32":
            return {}
        return {"dtype": self.dtype, "scale": step, "zero": 128 if self.dtype == "uint8" else 0}

    def grid(self, channels, gain=3.0):
        result = self.tensor((1, 8, 8, channels), **self.codes(1 / 16))
        return self.conv(self.image, channels, result, self.rng, size=4, stride=4, gain=gain)

    def real(self, value, name=None):
        if self.dtype == "float32":
            return value
        return self.op(
            "DEQUANTIZE", [value], self.tensor(self.graph.tensors[value].shape, name=name)
        )

    def boxes_and_logits(self, columns):
        boxes = self.reshape(self.grid(8), (1, 128, 4))
        return self.real(boxes), self.real(self.reshape(self.grid(2 * columns), (1, 128, columns)))


def ssd(dtype="uint8", background=True, **options):
    net = Layers(dtype)
    boxes, logits = net.boxes_and_logits(3 + background)
    scores = net.op("LOGISTIC", [logits], net.tensor((1, 128, 3 + background)))
    outputs = [net.tensor((), name=f"found:{place}") for place in range(4)]
    custom = {"max_detections": 20, "max_classes_per_detection": 1, "num_classes": 3, **SCALES}
    custom |= {"nms_score_threshold": 0.5, "nms_iou_threshold": 0.4, **options}
    anchors = net.constant(ANCHORS, "float32")
    net.op("TFLite_Detection_PostProcess", [boxes, scores, anchors], outputs, custom=custom)
    net.describe([normalised([127.5], [127.5])], [labelled("names.txt")])
    return net.file(outputs, {"names.txt": "\n".join(CLASSES), "notes.txt": "no labels"})


def classifier(dtype, mean=(127.5,), std=(127.5,), last=None):
    """`last` is an operator to put behind the softmax."""
    net = Layers(dtype)
    features = net.grid(16)
    logits = net.conv(
        features,
        3,
        net.tensor((1, 1, 1, 3), **net.codes(1 / 32)),
        net.rng,
        size=8,
        stride=8,
        gain=0.5,
    )
    rounded = {"dtype": dtype, "scale": 1 / 256, "zero": -128 if dtype == "int8" else 0}
    shares = net.tensor((1, 3), **({} if dtype == "float32" else rounded))
    net.op(
        "SOFTMAX", [net.reshape(logits, (1, 3))], shares, table(schema.SoftmaxOptionsT, beta=1.0)
    )
    if last:
        shares = net.op(last, [shares, net.constant([1], "int32")], net.tensor((1, 3)))
    net.describe([normalised(mean, std)], [labelled("names.txt")])
    return net.file([shares], {"names.txt": "\r\n".join(CLASSES)})


def segmenter(dtype, chooses, mirrors=False):
    """Resizes twice, as DeepLab does."""
    net = Layers(dtype)
    value = net.real(net.grid(3))
    for side in (15, SIDE):
        corners = table(schema.ResizeBilinearOptionsT, alignCorners=True)
        size, resized = net.constant([side, side], "int32"), net.tensor((1, side, side, 3))
        value = net.op("RESIZE_BILINEAR", [value, size], resized, corners)
    if chooses:
        integers = "int32" if mirrors else "int64"
        wide = table(schema.ArgMaxOptionsT, outputType=getattr(schema.TensorType, integers.upper()))
        axis = net.constant(3, "int32")
        value = net.op("ARG_MAX", [value, axis], net.tensor((1, SIDE, SIDE), integers), wide)
    if mirrors:
        mirrored = net.tensor((1, SIDE, SIDE), "int32")
        net.op("REVERSE_V2", [value, net.constant([2], "int32")], mirrored)
        value = net.op(
            "ADD",
            [mirrored, net.constant(1, "int32")],
            net.tensor((1, SIDE, SIDE), "int32", name="map"),
        )
    net.describe([normalised([127.5], [127.5])])
    return net.file([value])


def accelerated(outputs, appended=None, input_scale=1 / 255, input_zero=-128):
    """One operator that only a device can run. `outputs` has the keywords of each tensor."""
    net = Net()
    image = net.input((1, 64, 64, 3), "int8", scale=input_scale, zero=input_zero)
    tensors = [net.tensor(**keywords) for keywords in outputs]
    net.op("edgetpu-custom-op", [image], tensors, custom=b"a program")
    return net.file(tensors, appended)
