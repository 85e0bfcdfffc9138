"""A TFLite file that is damaged, or past a limit, gets one error that names it."""

import os
import struct
import subprocess

import nets
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from flat import Net

import amble


def refusal(path):
    with pytest.raises(amble.Error) as caught:
        amble.Decoder(path)
    assert path.name in str(caught.value)
    return caught.value


def one_operator(change):
    net = Net()
    image = net.input((1, 4, 4, 3), "int8", scale=0.1)
    net.op("LOGISTIC", [image], net.tensor((1, 4, 4, 3)))
    change(net)
    return net.file([1])


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        (lambda net: net.tensor((1 << 15, 1 << 15)), "limit", "elements"),
        (lambda net: net.tensor((1,) * 33), "limit", "axes"),
        (lambda net: net.tensor((1,), name="n" * 20_000), "limit", "name"),
        (lambda net: net.tensor((2, -3)), "bad_model", "negative"),
        (lambda net: net.tensor((2,), "int8", scale=float("nan")), "bad_model", "scale"),
        (lambda net: net.tensor((2,), "int8", scale=[1, 2, 3]), "bad_model", "scales"),
        (lambda net: net.op("RELU", [99], net.tensor((1,))), "bad_model", "lacks"),
        (lambda net: net.op("RELU", [0], 1), "bad_model", "written twice"),
        (lambda net: net.graph.operators.clear(), "bad_model", "nothing computes"),
        (
            lambda net: net.graph.tensors[net.constant([1.0], "float32")].shape.append(9),
            "bad_model",
            "bytes",
        ),
        (
            lambda net: setattr(net.graph.tensors[0], "shapeSignature", [1, -1, -1, 3]),
            "unsupported",
            "no fixed shape",
        ),
    ],
)
def test_a_fault_is_named(change, code, words, save):
    error = refusal(save(one_operator(change)))
    assert (error.code, words in str(error)) == (code, True), error


def test_a_file_that_is_cut_short_or_no_tflite(save):
    for contents in (b"", b"version https://git-lfs", nets.ssd()[:12], nets.ssd()[:2000]):
        assert refusal(save(contents)).code == "bad_model"


def test_a_list_that_runs_into_zeros_is_not_read_through(save):
    contents = bytearray(nets.ssd() + bytes(-len(nets.ssd()) % 4))
    graph = schema.Model.GetRootAs(bytes(contents), 0).Subgraphs(0)._tab
    tensors = graph.Pos + graph.Offset(4)
    struct.pack_into("<I", contents, tensors, len(contents) - tensors)
    contents += struct.pack("<I", 1_000_000) + bytes(4_000_000)
    assert "list of tensors" in str(refusal(save(bytes(contents))))


def test_a_detection_operator_with_millions_of_results(save):
    assert refusal(save(nets.ssd(max_classes_per_detection=1 << 20))).code == "limit"


def test_appended_files_that_unpack_past_the_limit(save):
    output = {"shape": (1, 3)}
    assert (
        refusal(save(nets.accelerated([output], {"labels.txt": bytes(1 << 26 | 1)}))).code
        == "limit"
    )


def test_changed_bytes_give_a_decoder_or_an_error(save):
    rng, whole = np.random.default_rng(7), np.frombuffer(nets.ssd("int8"), np.uint8)
    refused = 0
    for _ in range(int(os.environ.get("AMBLE_TFLITE_CHANGES", 150))):
        changed = whole.copy()
        changed[rng.integers(8, whole.size, 3)] = rng.choice([0, 1, 2, 4, 8, 127, 128, 255], 3)
        try:
            amble.Decoder(save(changed.tobytes()))
        except amble.Error as error:
            assert error.code != "internal" and " raised " not in str(error), error
            refused += 1
    assert refused > 20


def test_the_command_says_what_it_needs_of_python(save):
    environment = os.environ | {"AMBLE_PYTHON": "/bin/false"}
    command = ["amble", "inspect", save(nets.ssd())]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 1 and "pip install 'amble[litert]'" in done.stderr
