"""The flows of the vendors' pages: Context, MPK manifests and HybridModel."""

import json
import logging

import cv2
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
    assert [i.size for i in infos] == [np.prod(i.shape) for i in infos]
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


def test_a_manifest_with_the_default_sizes_is_refused_only_by_the_check():
    plugin = mla(1, 1)
    plugin.output_nodes = [mpk.InOutNodesMPKData("scores")]
    net = mpk.AwesomeNetMPKData(
        "net", input_nodes=[mpk.ModelInputMPKData("node0")], plugins=[plugin]
    )
    assert net.get_actual_batch_size() == 1
    assert net.get_plugins_backend_distribution()["MLA"] == 1
    assert mpk.AwesomeNetMPKData.from_json(net.to_json()) == net
    with pytest.raises(amble.Error, match="'node0' has size 0"):
        net.check()
    net.input_nodes[0].size = np.int64(32)
    with pytest.raises(amble.Error, match="'scores' has size 0"):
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


def test_a_hybrid_model_with_a_raw_head_is_calibrated_and_checked_as_a_package(
    shared, tmp_path, caplog
):
    model, photo = shared / "models/yunet-320.onnx", shared / "photos/free/astronaut.png"
    with caplog.at_level(logging.INFO, "amble"):
        hybrid = amble.HybridModel.partition(model, [photo])
    assert "0 of 1 sure detection" in caplog.text

    # This model reads pixels from 0 to 255, which only the trial can tell.
    pixels = cv2.resize(cv2.imread(str(photo)), (320, 320), interpolation=cv2.INTER_AREA)
    exact = onnxruntime.InferenceSession(model)
    feed = {exact.get_inputs()[0].name: pixels.transpose(2, 0, 1)[None].astype(np.float32)}
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(amble.custom_op_library())
    generated = hybrid.generate_inference_model(tmp_path).SerializeToString()
    names = ["obj_8", "obj_16", "obj_32"]
    found = np.hstack(onnxruntime.InferenceSession(generated, options).run(names, feed))
    expected = np.hstack(exact.run(names, feed))
    assert found.flat[expected.argmax()] == pytest.approx(expected.max(), abs=0.1)


def test_a_hybrid_model_refuses_what_does_not_connect():
    hybrid = amble.HybridModel([toy.model()], name="pair")
    with pytest.raises(TypeError, match="no onnx.ModelProto"):
        hybrid.add("model.onnx")
    with pytest.raises(amble.Error, match="stem"):
        hybrid.add(toy.model())
    with pytest.raises(ValueError, match="nowhere"):
        hybrid.get_layer("nowhere")
    assert len(hybrid.layers) == 9


def model_of(text, opset=18):
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}]> {text}')


def run_exported(model, x):
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(amble.custom_op_library())
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, {model.graph.input[0].name: x})


QUANTIZER = """g (float[batch,2,3,3] x) => (int8[batch,2,3,3] y) <float s = {0.5}, int8 z = {0}> {
    [quantize] y = QuantizeLinear(x, s, z) }"""
CONVOLUTION = """g (int8[N,2,3,3] x) => (int32[N,1,3,3] y) <int8[1,2,1,1] w = {1, 2}> {
    [conv] y = ConvInteger(x, w) }"""
# What PyTorch writes for x.view(x.size(0), -1).
FLATTENER = """g (int32[B,1,3,3] x) => (float[B,9] y) <int64[1] first = {0}, int64[1] rest = {-1}> {
    [cast] real = Cast<to = 1>(x)
    [sizes] sizes = Shape(real)
    [batch] batch = Gather(sizes, first)
    [shape] shape = Concat<axis = 0>(batch, rest)
    [flatten] y = Reshape(real, shape) }"""


@pytest.mark.parametrize("opset", [13, 18, 21])
def test_a_symbolic_batch_survives_a_device_and_a_computed_shape(tmp_path, opset):
    device = amble.DeviceModel(model_of(CONVOLUTION))
    hybrid = amble.HybridModel([model_of(QUANTIZER), device, model_of(FLATTENER, opset)])
    assert len(hybrid.akida_models) == 1
    (output,) = hybrid.outputs
    assert (output.shape, output.dtype, output.producer().name) == (
        (None, 9),
        np.float32,
        "flatten",
    )
    exported = hybrid.generate_inference_model(tmp_path)
    assert exported.graph.input[0].type.tensor_type.shape.dim[0].dim_param == "batch"
    assert [value.name for value in exported.graph.output] == [output.name]
    for batch in (1, 3):
        codes = np.random.default_rng(batch).integers(-100, 100, (batch, 2, 3, 3), np.int8)
        sums = codes[:, :1] + 2 * codes[:, 1:].astype(np.int32)
        (found,) = run_exported(exported, codes / np.float32(2))
        np.testing.assert_array_equal(found, sums.reshape(batch, 9))
        (alone,) = run_exported(device.generate_inference_model(tmp_path / "alone.bin"), codes)
        np.testing.assert_array_equal(alone, sums)


def test_a_symbolic_batch_takes_the_fixed_one_that_feeds_it(tmp_path):
    first = model_of("g (int32[4,1,3,3] x) => (int32[4,1,3,3] y) { [negate] y = Neg(x) }")
    hybrid = amble.HybridModel([first, model_of(FLATTENER)])
    assert hybrid.outputs[0].shape == (4, 9)
    x = np.arange(36, dtype=np.int32).reshape(4, 1, 3, 3)
    (found,) = run_exported(hybrid.generate_inference_model(tmp_path), x)
    np.testing.assert_array_equal(found, -x.reshape(4, 9))


def test_a_batch_that_is_symbolic_only_in_name_becomes_1():
    flatten = """g (float[N,2,2] x) => (float[N,4] y) <int64[2] shape = {1, 4}> {
        [flatten] y = Reshape(x, shape) }"""
    assert amble.HybridModel([model_of(flatten)]).outputs[0].shape == (1, 4)


@pytest.mark.parametrize("value", ["int8[N,2,3,4]", "int8[N,18]", "float[N,2,3,3]"])
def test_a_shape_or_type_that_does_not_fit_is_a_value_error(value):
    second = model_of(f"g ({value} a) => ({value} b) {{ [negate] b = Neg(a) }}")
    with pytest.raises(ValueError, match="int8 1x2x3x3"):
        amble.HybridModel([model_of(QUANTIZER), second])
