"""The mean and std that follow from the range of a vendor's build, or the refusal if none does."""

import json
import subprocess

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
