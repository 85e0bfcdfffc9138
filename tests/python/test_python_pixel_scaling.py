"""The mean and std that follow from the range of a vendor's build, or the refusal if none does."""

import json
import subprocess
import zipfile

import numpy as np
import onnx
import pytest

import amble
from amble import mpk

PHOTO = np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)
IMAGENET = ([123.675, 116.28, 103.53], [58.395, 57.12, 57.375])


def write_axelera(folder, scale, zero_point, **more):
    manifest = {
        "input_shapes": [[1, 8, 8, 3]],
        "quantize_params": [[scale, zero_point]],
        "output_shapes": [[1, 1, 1, 2]],
        "dequantize_params": [[1, 0]],
    }
    (folder / "manifest.json").write_text(json.dumps(manifest | more))
    (folder / "task.json").write_text('{"task": "raw"}')
    return folder


def write_sima(folder, scale, zero_point, input_range=None):
    params = {
        "channel_params": [[1 / scale, zero_point]],
        "num_bits": 8,
        "rounding": "TONEAREST",
        "input_shapes": [[1, 8, 8, 3]],
        "output_shapes": [[1, 8, 8, 3]],
        "output_data_type": "int8",
    }
    quantize = mpk.PluginMPKData(
        "quantize",
        1,
        "EV74",
        mpk.EV74ConfigParamsMPKData(1, 1, "quantization_transform", params),
        [mpk.PluginInputNodeMPKData("image", 768)],
        [mpk.InOutNodesMPKData("codes", size=192)],
    )
    mla = mpk.PluginMPKData(
        "mla",
        2,
        "MLA",
        mpk.MLAConfigParamsMPKData(),
        [mpk.PluginInputNodeMPKData("codes", 192)],
        [mpk.InOutNodesMPKData("scores", size=2)],
    )
    inputs = [mpk.ModelInputMPKData("image", size=768, input_range=input_range)]
    net = mpk.AwesomeNetMPKData("net", input_nodes=inputs, plugins=[quantize, mla])
    mpk.write(net, folder / "net_mpk.json")
    (folder / "task.json").write_text('{"task": "raw"}')
    return folder


def assert_scales(model, scale, zero_point, mean, std):
    expected = np.clip((PHOTO - np.float64(mean)) / std / scale + zero_point, -128, 127)
    found = amble.Preprocessor(model)(PHOTO, "rgb").reshape(PHOTO.shape)
    np.testing.assert_allclose(found, expected, atol=0.51)


def convert(model, output, *flags, to="amble"):
    subprocess.run(["amble", "convert", model, "--to", to, "-o", output, *flags], check=True)
    return output


@pytest.mark.parametrize("write", [write_axelera, write_sima])
@pytest.mark.parametrize(
    ("scale", "zero_point", "mean", "std"),
    [
        (1 / 255, -128, 0, 255),
        (0.0037, -128, 0, 255),
        (1, -128, 0, 1),
        (0.97, -130, 0, 1),
        (2 / 255, 0, 127.5, 127.5),
        (1 / 128, -1, 127.5, 127.5),
        (0.018658, -14, *IMAGENET),
    ],
)
def test_the_scale_of_the_input_shows_the_scaling(tmp_path, write, scale, zero_point, mean, std):
    assert_scales(write(tmp_path, scale, zero_point), scale, zero_point, mean, std)


def test_a_stated_range_comes_before_the_scale(tmp_path):
    assert_scales(write_sima(tmp_path, 1 / 127, 0, [0, 1]), 1 / 127, 0, 0, 255)
    assert_scales(write_sima(tmp_path, 1 / 127, 0, [-1, 0.995]), 1 / 127, 0, 127.5, 127.5)
    assert_scales(write_sima(tmp_path, 1, -128, [0, 0]), 1, -128, 0, 1)


def test_a_preamble_that_divides_is_given_plain_pixels(tmp_path):
    preamble = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 18]>
        g (float[1,3,8,8] x) => (float[1,3,8,8] y) <float most = {255}> { y = Div(x, most) }""")
    onnx.save(preamble, tmp_path / "pre.onnx")
    build = write_axelera(tmp_path, 1 / 255, -128, preprocess_graph="pre.onnx")
    assert_scales(build, 1 / 255, -128, 0, 255)


def first_input(build, **options):
    """What a device is given for the photo."""
    seen = []

    def device(inputs):
        seen.append(inputs[0].copy())
        return [np.int8([[[[3, 4]]]])]

    with amble.load(build, device, **options) as model:
        model(PHOTO, "rgb")
    return seen[-1]


def test_a_preamble_that_does_not_fold_is_run_to_find_the_scaling(tmp_path):
    preamble = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 18]>
        g (float[1,3,8,8] x) => (float[1,3,8,8] y) { y = Sqrt(x) }""")
    onnx.save(preamble, tmp_path / "pre.onnx")
    build = write_axelera(tmp_path, 1 / 16, -128, preprocess_graph="pre.onnx")
    expected = np.minimum(np.sqrt(PHOTO.astype(float)) * 16 - 128, 127)
    np.testing.assert_allclose(first_input(build).reshape(PHOTO.shape), expected, atol=0.51)
    build = write_axelera(tmp_path, 1 / 50, -128, preprocess_graph="pre.onnx")
    with pytest.raises(amble.Error, match="--mean and --std"):
        first_input(build)


def test_floats_with_no_range_show_no_scaling(shared):
    with pytest.raises(amble.Error, match="no known range.*--mean and --std"):
        amble.Preprocessor(shared / "mpk" / "ssd_mobilenet_v1_w16a16_mpk.json")


def test_a_compiled_file_reads_photos_once_their_scaling_is_known(tmp_path):
    (tmp_path / "m.hef").write_bytes(b"a program")
    (tmp_path / "task.json").write_text('{"task": "raw"}')
    (tmp_path / "t.json").write_text('[{"type": "int8", "shape": [1, 1, 1, 2], "scale": 1}]')
    flags = ["--tensors", tmp_path / "t.json", "--task", tmp_path / "task.json"]

    def package(*more):
        return convert(tmp_path / "m.hef", tmp_path / "m.amble", *flags, *more)

    planes = PHOTO.transpose(2, 0, 1)[None]
    with pytest.raises(amble.Error, match="--mean and --std"):
        first_input(package("--input-size", "8x8", "--fit", "stretch"))
    stated = package("--input-size", "8x8", "--mean", "1", "--std", "2")
    np.testing.assert_allclose(first_input(stated), (planes - 1.0) / 2, atol=1e-4)
    (tmp_path / "metadata.yaml").write_text("task: detect\nimgsz: [8, 8]\nnames: [a, b]\n")
    np.testing.assert_allclose(first_input(package()), planes / 255, atol=1e-6)
    pixels = amble.TensorSpec("in", "uint8", (1, 8, 8, 3))
    np.testing.assert_array_equal(amble.Preprocessor(package(), pixels)(PHOTO, "rgb")[0], PHOTO)


@pytest.mark.parametrize(("name", "color"), [("yolox-nano", "bgr"), ("ultraface-rfb-320", "rgb")])
def test_the_source_shows_the_colour_order(shared, tmp_path, name, color):
    source = shared / "models" / f"{name}.onnx"
    graph = onnx.load(source).graph
    outputs = [[d.dim_value for d in v.type.tensor_type.shape.dim] for v in graph.output]
    tensors = [{"type": "float32", "shape": shape} for shape in outputs]
    (tmp_path / "t.json").write_text(json.dumps(tensors))
    (tmp_path / "task.json").write_text('{"task": "raw"}')
    flags = ["--tensors", tmp_path / "t.json", "--task", tmp_path / "task.json", "--std", "1"]
    flags += ["--bind=output_0=probabilities"] if color == "rgb" else []
    with zipfile.ZipFile(convert(source, tmp_path / "m.amble", *flags)) as package:
        assert json.loads(package.read("amble.json"))["preprocessing"]["color"] == color


@pytest.mark.parametrize("write", [write_axelera, write_sima])
@pytest.mark.parametrize(("scale", "zero_point"), [(1, 0), (1 / 255, 0), (0.02, -8), (1 / 127, 0)])
def test_a_range_that_shows_no_scaling_refuses_photos_only(tmp_path, write, scale, zero_point):
    build = write(tmp_path, scale, zero_point)
    with pytest.raises(amble.Error, match="--mean and --std"):
        amble.Preprocessor(build)
    (tensor,) = amble.Decoder(build)([np.int8([3, 4])]).tensors.values()
    assert tensor.ravel().tolist() == [3, 4]


def test_a_model_with_an_unknown_scaling_runs_buffers_but_no_photos(tmp_path):
    build = write_axelera(tmp_path, 1, 0)
    np.int8([3, 4]).tofile(tmp_path / "frames.bin")
    device = f"replay:{tmp_path / 'frames.bin'}"
    with amble.Context(device) as context:
        (output,) = context.load_model(build).run([np.zeros((1, 8, 8, 3), np.int8)])
        assert output.ravel().tolist() == [3, 4]
    with amble.load(build, device) as model, pytest.raises(amble.Error, match="--mean and --std"):
        model(PHOTO, "rgb")


def test_a_package_asks_until_it_is_given_a_mean_or_std(tmp_path):
    build = write_axelera(tmp_path, 1, 0)
    package = convert(build, tmp_path / "open.amble", "--fit", "stretch")
    with pytest.raises(amble.Error, match="from -128 to 127"):
        amble.Preprocessor(package)
    flags = ["--mean", "120", "--std", "1"]
    assert_scales(convert(package, tmp_path / "told.amble", *flags), 1, 0, 120, 1)


def test_other_flags_and_formats_keep_the_scaling(tmp_path):
    build = write_axelera(tmp_path, 1, -128)
    package = convert(build, tmp_path / "m.amble", "--fit", "top-left")
    assert_scales(package, 1, -128, 0, 1)
    manifest = convert(package, tmp_path / "m_mpk.json", to="mpk")
    assert mpk.read(manifest).input_nodes[0].input_range == [0, 255]
