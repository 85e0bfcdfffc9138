"""A package of parts on the buffers of a user's own runtime, which ONNX Runtime stands in for."""

import json
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
import toy

import amble

ENGINES = ["fused", "onnxruntime"]


def run(*arguments):
    return subprocess.run(["amble", *map(str, arguments)], capture_output=True, text=True)


def succeed(*arguments):
    done = run(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def write_json(path, value):
    path.write_text(json.dumps(value))
    return path


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


@pytest.fixture(scope="module")
def parts(onnx_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    task = write_json(folder / "task.json", toy.TASK)
    flags = "--task", task, "--fit", "stretch"
    succeed("convert", onnx_file, "--to", "parts", *flags, "-o", folder)
    return folder / "decoder.amble"


@pytest.fixture(scope="module")
def heads(parts):
    """The margins and the logits of the default frame."""
    session = onnxruntime.InferenceSession(parts.with_name("core.onnx"))
    pixels = toy.frame().transpose(2, 0, 1)[None].astype(np.float32) / 255
    return session.run(["margins", "logits"], {"images": pixels})


def described(array, **keywords):
    return amble.TensorSpec("", array.dtype, array.shape, **keywords)


def channels_last(array, channels):
    padding = (0, 0), (0, 0), (0, 0), (0, channels - array.shape[1])
    return np.pad(array.transpose(0, 2, 3, 1), padding, constant_values=99)


def in_blocks(array, block):
    padded = channels_last(array, -(-array.shape[1] // block) * block)
    return np.ascontiguousarray(padded.reshape(1, 8, 12, -1, block).transpose(0, 3, 1, 2, 4))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    "arrange", [lambda a: channels_last(a, a.shape[1]), lambda a: in_blocks(a, 2)]
)
def test_unnamed_physical_shapes_in_another_order(parts, heads, arrange, engine):
    arrays = [arrange(head) for head in reversed(heads)]
    decoder = amble.Decoder(parts, engine=engine, tensors=[described(a) for a in arrays])
    toy.assert_finds_the_cells(decoder(arrays))


def test_padding_that_hides_which_is_which_needs_names(parts, heads):
    arrays = [channels_last(head, 16) for head in heads]
    with pytest.raises(amble.Error, match="ambiguous"):
        amble.Decoder(parts, tensors=[described(a) for a in arrays])
    tensors = [amble.TensorSpec(n, "float32", (1, 8, 12, 16)) for n in ("margins", "logits")]
    toy.assert_finds_the_cells(amble.Decoder(parts, tensors=tensors)(arrays))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("form", ["uint8", "float32"])
def test_a_sigmoid_that_the_device_ran_is_not_run_again(parts, heads, form, engine):
    margins, logits = heads
    scores, keywords = sigmoid(logits), {}
    if form == "uint8":
        scores, keywords = np.rint(scores * 255).astype(np.uint8), {"scale": 1 / 255}
    tensors = [described(margins), described(scores, **keywords)]
    decoder = amble.Decoder(parts, engine=engine, tensors=tensors)
    decoder([margins, np.zeros_like(scores)])  # A warm-up on zeros shows nothing.
    toy.assert_finds_the_cells(decoder([margins, scores]))


@pytest.mark.parametrize("engine", ENGINES)
def test_a_softmax_that_the_device_ran_is_not_run_again(tmp_path, engine):
    text = "tail (float[1,40] logits) => (float[1,40] scores) { scores = Softmax(logits) }"
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 18]> {text}')
    onnx.save(model, tmp_path / "tail.onnx")
    scores = np.zeros((1, 40), np.float32)
    scores[0, [7, 2]] = 0.75, 0.25
    task = {"task": "classify", "scores": "scores", "top_k": 2}
    decoder = amble.Decoder(
        tmp_path / "tail.onnx", task, engine, tensors=[described(scores)], input_size=(8, 8)
    )
    results = decoder([scores], conf=0)
    assert results.classes.tolist() == [7, 2]
    np.testing.assert_allclose(results.scores, [0.75, 0.25], atol=1e-5)


def test_codes_need_a_scale(parts, heads):
    tensors = [amble.TensorSpec("", "int8", head.shape) for head in heads]
    with pytest.raises(amble.Error, match="has no scale"):
        amble.Decoder(parts, tensors=tensors)


def test_bytes_of_a_wider_type_are_refused_and_spare_bytes_are_not(package, buffers):
    decoder = amble.Decoder(package)
    with pytest.raises(amble.Error, match="a wider type"):
        decoder([buffer.astype(np.float32).tobytes() for buffer in buffers])
    toy.assert_finds_the_cells(decoder([buffer.tobytes() + bytes(100) for buffer in buffers]))


def test_a_file_of_calls_shows_the_padding_that_its_description_omits(parts, tmp_path):
    random = np.random.default_rng(0)
    arrays = [random.integers(-128, 0, (1, depth, 8, 12), np.int8) for depth in (4, 2)]
    frames = tmp_path / "frames.bin"
    frames.write_bytes(3 * b"".join(channels_last(array, 16).tobytes() for array in arrays))
    tensors = [
        {"name": name, "type": "int8", "shape": array.shape, "scale": 0.1, "order": "nhwc"}
        for name, array in zip(("margins", "logits"), arrays, strict=True)
    ]
    done = run("decode", parts, frames, "--tensors", write_json(tmp_path / "t.json", tensors))
    assert done.returncode == 1
    assert "axis 1 is padded to a multiple of 16" in done.stderr

    for tensor in tensors:
        tensor |= {"order": None, "strides": [1536, 1, 192, 16], "bytes": 1536}
    flags = "--tensors", write_json(tmp_path / "t.json", tensors), "--json"
    assert len(succeed("decode", parts, frames, *flags).splitlines()) == 3


def test_a_decoder_takes_the_fit_of_its_package(parts, heads):
    decoder = amble.Decoder(parts, tensors=[described(head) for head in heads])
    np.testing.assert_allclose(decoder(heads, source=(192, 64)).boxes[0], [142, 23, 162, 33])
    letterboxed = decoder(heads, source=(192, 64), fit="letterbox")
    np.testing.assert_allclose(letterboxed.boxes[0], [142, 14, 162, 34])


@pytest.mark.parametrize("scaling", [{}, {"scale": 1.0}])
def test_a_plain_uint8_input_gets_the_pixels(parts, scaling):
    tensor = amble.TensorSpec("input.1", "uint8", (1, 64, 96, 3), **scaling)
    found = amble.Preprocessor(parts, tensor)(toy.frame(), "rgb")
    np.testing.assert_array_equal(found[0], toy.frame())


def test_an_int8_input_needs_a_scale(parts):
    with pytest.raises(amble.Error, match="cannot hold the normalised pixels"):
        amble.Preprocessor(parts, amble.TensorSpec("x", "int8", (1, 64, 96, 3)))


def test_convert_keeps_the_preprocessing_with_described_tensors(onnx_file, heads, tmp_path):
    tensors = [{"type": "float32", "shape": head.shape} for head in heads]
    flags = ["--tensors", write_json(tmp_path / "tensors.json", tensors)]
    flags += ["--task", write_json(tmp_path / "task.json", toy.TASK)]
    flags += ["--fit", "stretch", "--color", "bgr", "--mean", "127", "--std", "128"]
    flags += ["--bind", "output_1=logits"]
    package = tmp_path / "described.amble"
    succeed("convert", onnx_file, "--to", "amble", *flags, "-o", package)
    boxes = amble.Decoder(package)(heads, source=(192, 64)).boxes
    np.testing.assert_allclose(boxes[0], [142, 23, 162, 33])
    expected = (toy.frame()[..., ::-1].transpose(2, 0, 1) - 127.0) / 128
    np.testing.assert_allclose(
        amble.Preprocessor(package)(toy.frame(), "rgb")[0], expected, 0, 1e-5
    )


def test_a_compiled_core_becomes_the_device_stage(parts, tmp_path):
    """The emulator runs ONNX, so the float core stands for what a vendor's compiler makes."""
    core, by_command = parts.with_name("core.onnx"), tmp_path / "command.amble"
    succeed("convert", parts, "--program", core, "--to", "amble", "-o", by_command)
    with amble.load(by_command) as model:
        toy.assert_finds_the_cells(model(toy.frame(), "rgb"))
    amble.attach_program(parts, core, tmp_path / "python.amble")
    assert (tmp_path / "python.amble").read_bytes() == by_command.read_bytes()
