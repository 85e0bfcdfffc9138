"""The flows of the vendors' pages: Context, MPK manifests and HybridModel."""

import json
import logging

import numpy as np
import onnx
import onnxruntime
import pytest
import toy

import amble
from amble import mpk


def test_a_context_describes_buffers_as_the_manifest_does(shared):
    case = shared / "cases" / "yolov8n"
    manifest = json.loads((case / "manifest.json").read_text())
    with amble.Context(f"replay:{case / 'frames.bin'}") as context:
        model = context.load_model(case)
        infos = model.inputs() + model.outputs()
        outputs = model.run([np.zeros(infos[0].shape, np.int8)])
    assert [list(i.shape) for i in infos] == manifest["input_shapes"] + manifest["output_shapes"]
    padding = manifest["n_padded_ch_inputs"] + manifest["n_padded_ch_outputs"]
    assert [np.ravel(i.padding).tolist() for i in infos] == padding
    scales = manifest["quantize_params"] + manifest["dequantize_params"]
    np.testing.assert_allclose([(i.scale, i.zero_point) for i in infos], scales, rtol=1e-6)
    assert (case / "frames.bin").read_bytes().startswith(b"".join(map(bytes, outputs)))


def test_real_manifests_come_back_equal(shared, tmp_path):
    paths = list((shared / "mpk").glob("*.json"))
    assert len(paths) == 12
    for path in paths:
        mpk.write(mpk.read(path), tmp_path / "copy_mpk.json")
        assert json.loads((tmp_path / "copy_mpk.json").read_text()) == json.loads(path.read_text())


def mla(sequence, batch):
    return mpk.PluginMPKData(
        f"mla{sequence}",
        sequence,
        "MLA",
        mpk.MLAConfigParamsMPKData(actual_batch_size=batch),
        [mpk.PluginInputNodeMPKData(f"node{sequence - 1}", 32)],
        [mpk.InOutNodesMPKData(f"node{sequence}", size=32)],
        resources=mpk.PluginResourcesMPKData("model.elf"),
    )


def test_a_manifest_can_be_built_and_edited(caplog):
    inputs = [mpk.ModelInputMPKData("node0", size=32)]
    net = mpk.AwesomeNetMPKData("net", input_nodes=inputs, plugins=[mla(1, 2), mla(2, 1)])
    net.extra["note"] = "kept"
    assert mpk.AwesomeNetMPKData.from_json(net.to_json()) == net
    assert net.get_plugins_backend_distribution() == {"MLA": 2, "EV74": 0, "A65": 0}
    with caplog.at_level(logging.WARNING, "amble"):
        assert net.get_actual_batch_size() == 2
    assert "batch" in caplog.text
    net.plugins[1].input_nodes[0].size = 16
    with pytest.raises(amble.Error, match="mla2"):
        net.check()


def test_a_hybrid_model_runs_in_onnx_runtime(onnx_file, tmp_path):
    hybrid = amble.HybridModel.partition(onnx_file, [toy.frame()], format="rgb")
    assert (hybrid.input_shape, hybrid.output_shape) == ([3, 64, 96], [6, 96])
    assert hybrid.get_layer("stem").on_device
    first = hybrid.compute_data_movement()[0]
    assert (first["layer"].name, first["type"], first["size"]) == ("stem", "CPU to device", 18432)
    hybrid.add(
        onnx.parser.parse_model("""
            <ir_version: 9, opset_import: ["": 18]>
            after (float[1,6,96] x) => (float[1,6,96] y) { [negate] y = Neg(x) }""")
    )
    hybrid.map("generic", "minimal")
    assert [model.mode for model in hybrid.device_models] == ["minimal"]

    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(amble.custom_op_library())
    generated = hybrid.generate_inference_model(tmp_path).SerializeToString()
    feed = {"images": toy.frame().transpose(2, 0, 1)[None] / np.float32(255)}
    (negated,) = onnxruntime.InferenceSession(generated, options).run(None, feed)
    (expected,) = onnxruntime.InferenceSession(onnx_file).run(None, feed)
    np.testing.assert_allclose(-negated, expected, atol=0.05)


def test_a_hybrid_model_refuses_what_does_not_connect():
    hybrid = amble.HybridModel([toy.model()], name="pair")
    with pytest.raises(TypeError, match="no onnx.ModelProto"):
        hybrid.add("model.onnx")
    with pytest.raises(amble.Error, match="stem"):
        hybrid.add(toy.model())
    with pytest.raises(ValueError, match="nowhere"):
        hybrid.get_layer("nowhere")
    assert len(hybrid.layers) == 9
