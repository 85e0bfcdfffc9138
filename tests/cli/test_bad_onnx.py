"""Bad ONNX files that text cannot express, and bad options, through the command.

tests/graph/bad_models_test.cc has the rest.
"""

import json

import numpy as np
import onnx
import pytest

HEADER = '<ir_version: 9, opset_import: ["": 18, "com.microsoft": 1]> '
LAYER = (
    "g (float[1,1,4,4] x) => (float[1,1,4,4] y) <float[1,1,1,1] w = {2}> { [conv] y = Conv(x, w) }"
)
BRANCH = """g (bool x) => (float[1] y) {
  y = If(x) <then_branch = a () => (float[1] r) { r = Constant<value = float[1] {1}>() },
             else_branch = b () => (float[1] w) <float[1] w = {2}> {}>
}"""


def parse(source):
    return onnx.parser.parse_model(HEADER + source)


def keep_in_file(tensor, location):
    tensor.ClearField("float_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value=location)


def save(model, path):
    path.write_bytes(model.SerializeToString())
    return path


def inner_tensors(model):
    """One in an attribute, and one in a subgraph's initializers."""
    then, otherwise = (attribute.g for attribute in model.graph.node[0].attribute)
    return then.node[0].attribute[0].t, otherwise.initializer[0]


@pytest.fixture
def compile_command(tmp_path):
    (tmp_path / "task.json").write_text('{"task": "raw"}')
    np.save(tmp_path / "x.npy", np.ones((1, 1, 4, 4), np.float32))
    save(parse(LAYER), tmp_path / "m.onnx")
    flags = ["--task", tmp_path / "task.json", "--calibrate", tmp_path / "x.npy"]
    return ["compile", tmp_path / "m.onnx", *flags, "-o"]


@pytest.mark.parametrize("place", [0, 1])
def test_tensors_inside_nodes_get_the_same_checks(amble, tmp_path, place):
    (tmp_path / "model").mkdir()
    path = tmp_path / "model/m.onnx"
    for file in ("w.bin", "model/w.bin"):
        (tmp_path / file).write_bytes(bytes(4))

    def model_with(location):
        model = parse(BRANCH)
        keep_in_file(inner_tensors(model)[place], location)
        return save(model, path)

    amble("inspect", model_with("w.bin"))
    assert "outside its own folder" in amble.error("inspect", model_with("../w.bin"))
    assert "no file name" in amble.error("inspect", model_with("w.bin\0.txt"))
    model = parse(BRANCH)
    inner_tensors(model)[place].raw_data = b"abc"
    assert "holds 3 bytes" in amble.error("inspect", save(model, path))


def test_sparse_weights_in_a_subgraph_are_refused(amble, tmp_path):
    model = parse(BRANCH)
    keep_in_file(model.graph.node[0].attribute[0].g.sparse_initializer.add().values, "../w.bin")
    assert "sparse" in amble.error("inspect", save(model, tmp_path / "m.onnx"))


def test_a_providers_compiled_program_is_refused(amble, tmp_path):
    model = parse("""g (float[1] x) => (float[1] y) {
      y = com.microsoft.EPContext<embed_mode=0, ep_cache_context="../program.bin">(x) }""")
    assert "compiled program" in amble.error("inspect", save(model, tmp_path / "m.onnx"))


def test_a_name_with_nul_is_refused(amble, tmp_path):
    model = parse(LAYER)
    model.graph.node[0].output[0] = model.graph.output[0].name = "a\0b"
    assert "NUL" in amble.error("inspect", save(model, tmp_path / "m.onnx"))


@pytest.mark.parametrize(
    ("ports", "cause"),
    [
        ("(float[1] x) => (float[1] y, float[1] y)", "output twice"),
        ("(float[1,0] x) => (float[1,0] y)", "no elements"),
        ("(float[1,1,1,1,1,1,1,1,1] x) => (float[] y)", "limit of 8 axes"),
    ],
)
def test_ports_that_no_buffer_can_hold(amble, tmp_path, compile_command, ports, cause):
    save(parse(f"g {ports} {{ y = Neg(x) }}"), tmp_path / "m.onnx")
    assert cause in amble.error(*compile_command, tmp_path / "a.amble")


def test_deep_subgraphs_are_refused(amble, tmp_path):
    def field(number, payload):
        """Python's protobuf stops at the same depth, so this writes the wire format."""
        return bytes([number << 3 | 2, len(payload) & 127 | 128, len(payload) >> 7]) + payload

    graph = b""
    for _ in range(100):
        graph = field(1, field(5, field(6, graph)))
    (tmp_path / "m.onnx").write_bytes(b"\x08\x08" + field(7, graph))
    assert "limit of 30 subgraphs" in amble.error("inspect", tmp_path / "m.onnx")


def test_a_file_past_the_limit_is_not_read(amble, tmp_path):
    with (tmp_path / "m.onnx").open("wb") as file:
        file.truncate(1 << 31)
    assert "limit of 2147483647" in amble.error("inspect", tmp_path / "m.onnx")


def test_a_package_never_replaces_its_models_weights(amble, tmp_path, compile_command):
    model = parse(LAYER)
    keep_in_file(model.graph.initializer[0], "w.bin")
    save(model, tmp_path / "m.onnx")
    (tmp_path / "w.bin").write_bytes(np.float32(2).tobytes())
    assert "another kind" in amble.error(*compile_command, tmp_path / "w.bin")
    assert (tmp_path / "w.bin").read_bytes() == np.float32(2).tobytes()


@pytest.mark.parametrize(
    ("profile", "cause"),
    [
        ("{", "target.json"),
        ("[" * 1000, "limit of 64"),
        (json.dumps({"name": "mine"}), "quantization"),
    ],
    ids=["cut short", "deep", "incomplete"],
)
def test_a_bad_target_is_named(amble, tmp_path, compile_command, profile, cause):
    (tmp_path / "target.json").write_text(profile)
    target = ["--target", tmp_path / "target.json"]
    message = amble.error(*compile_command, tmp_path / "a.amble", *target)
    assert "target.json" in message and cause in message
