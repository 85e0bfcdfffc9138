"""Every public class says what it holds."""

import dataclasses
import typing

import numpy as np
import toy

import amble


def test_every_public_class_has_a_useful_repr(onnx_file, package):
    spec = amble.TensorSpec("heat", "int8", (1, 3, 4, 5))
    hybrid = amble.HybridModel.partition(onnx_file, [toy.frame()], format="rgb", task=toy.TASK)
    report = amble.check_device(package, "emulator")
    with amble.load(package, "emulator") as model, amble.Context("emulator") as context:
        raw = context.load_model(package)
        # An object of each class, with something that its repr must tell.
        examples = [
            (amble.ArgumentError("too wide"), "too wide"),
            (amble.Error("too late"), "too late"),
            (amble.Buffers(print, [np.zeros(10**6, np.int8)], []), "int8"),
            (context, "'emulator', models loaded: 1"),
            (amble.Decoder(package), "toy.amble': detect, 2 classes"),
            (hybrid, f"layers: {len(hybrid.layers)}"),
            (hybrid.device_models[0], "generic"),
            (spec.layout, "nbytes=60"),
            (spec.layout.regions[0], "extent=3, stride=20"),
            (spec.layout.regions[0].axes[3], "extent=5, stride=1"),
            (amble.LoadedProgram(print, [spec]), "heat"),
            (model, "toy.amble': detect, 2 classes, input 96x64, on emulator"),
            (amble.Postamble("ClassificationPostamble"), "ClassificationPostamble"),
            (model.preprocessing, "letterbox 96x64, rgb, mean (0, 0, 0), std (255, 255, 255)"),
            (amble.Preprocessor(package), "images"),
            (amble.Program("core", "onnx", bytes(10**6), [spec], []), "core"),
            (raw, "images"),
            (model(toy.frame(), "rgb"), "1 red, 1 green"),
            (model.task, "xyxy"),
            (raw.inputs()[0], "int8"),
            (spec, "1x3x4x5"),
            (report, "passed"),
            (report.tensors[0], report.tensors[0].name),
        ]
        for example, words in examples:
            text = repr(example)
            assert words in text and len(text) < 500 and " at 0x" not in text
    public = {item for name in amble.__all__ if isinstance(item := getattr(amble, name), type)}
    # A protocol and the lists of keywords have no objects of their own.
    with_objects = {item for item in public if not typing.is_typeddict(item)} - {amble.Device}
    assert {type(example) for example, _ in examples} == with_objects
    manifests = [item for name, item in vars(amble.mpk).items() if name.endswith("MPKData")]
    assert manifests and all(dataclasses.is_dataclass(item) for item in manifests)
