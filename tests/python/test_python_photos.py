"""Paths and PIL images as frames, against what the command reads from the same files."""

import io
import itertools
import json
import subprocess
import sys

import cv2
import numpy as np
import onnx
import pytest
import toy
from PIL import Image

import amble
from amble._eval.truth import upright_size

ECHO = """
<ir_version: 9, opset_import: ["": 18]>
echo (float[1,3,32,48] images) => (float[1,3,32,48] out) { out = Relu(images) }
"""
_Y, _X = np.mgrid[:32, :48]
PIXELS = np.dstack([5 * _X, 7 * _Y, 255 - 3 * (_X + _Y)]).astype(np.uint8)
ALPHA = (8 * _Y).astype(np.uint8)
DEEP = PIXELS.astype(np.uint16) * 257


def turned_by(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


def netpbm(kind, white):
    """A PGM or PPM file of the test's pixels, in which `white` is the highest value."""
    values = np.round((PIXELS if kind in "36" else PIXELS[..., 0]) * (white / 255))
    stored = values.astype(">u2" if white > 255 else "u1")
    body = stored.tobytes() if kind in "56" else " ".join(map(str, stored.flat)).encode()
    return f"P{kind}\n# A comment.\n48 32\n{white}\n".encode() + body + b"\n"


def write_photos(folder):
    colour = Image.fromarray(PIXELS)
    for suffix in ("jpg", "png", "bmp", "webp", "tif", "ppm", "gif", "jp2"):
        colour.save(folder / f"plain-{suffix}.{suffix}")
    colour.save(folder / "progressive.jpg", progressive=True)
    colour.save(folder / "misnamed.jpg", "PNG")
    for name in ("CMYK.jpg", "CMYK.tif", "L.jpg", "L.png", "P.png", "P.bmp", "1.png"):
        colour.convert(name.split(".")[0]).save(folder / f"{name[-3:]}-{name}")
    Image.frombytes("CMYK", (48, 32), np.dstack([PIXELS, ALPHA]).tobytes()).save(folder / "ink.jpg")
    colour.convert("P").save(folder / "clear-palette.png", transparency=bytes(range(200)))
    with_alpha = Image.fromarray(np.dstack([PIXELS, ALPHA]))
    with_alpha.save(folder / "alpha.png")
    with_alpha.save(folder / "alpha-webp.webp", lossless=True, exact=True)
    with_alpha.convert("LA").save(folder / "grey-alpha.png")
    for suffix in ("png", "tif"):
        cv2.imwrite(str(folder / f"deep-{suffix}.{suffix}"), DEEP)
    for suffix in ("png", "tif", "pgm", "jp2"):
        cv2.imwrite(str(folder / f"deep-grey-{suffix}.{suffix}"), DEEP[..., 0])
    for kind, white in itertools.product("2356", (100, 1023)):
        (folder / f"white-{white}-{kind}.pnm").write_bytes(netpbm(kind, white))
    for orientation in range(10):
        colour.save(folder / f"turned-{orientation}.jpg", exif=turned_by(orientation))
    for suffix in ("png", "webp", "tif"):
        colour.save(folder / f"turned-{suffix}.{suffix}", exif=turned_by(6))
    colour.save(folder / "bad-exif.jpg", exif=b"Exif\0\0not a directory")
    colour.save(folder / "xmp.jpg", xmp=b'<x tiff:Orientation="6"/>')


def test_every_kind_of_photo_gives_the_commands_pixels(tmp_path):
    photos, model_file, task = tmp_path / "photos", tmp_path / "echo.onnx", tmp_path / "raw.json"
    photos.mkdir()
    write_photos(photos)
    onnx.save(onnx.parser.parse_model(ECHO), model_file)
    task.write_text('{"task": "raw"}')
    flags = ["--task", task, "--no-trial", "--std", "1", "--save", tmp_path / "saved"]
    subprocess.run(["amble", "run", model_file, photos, *flags], check=True, capture_output=True)
    differences = {}
    with amble.load(model_file, task=task, trial=False, std=1) as model:
        for photo in sorted(photos.iterdir()):
            read = model(photo).tensors["out"]
            with Image.open(photo) as image:
                np.testing.assert_array_equal(model(image).tensors["out"], read, photo.name)
            expected = np.load(tmp_path / "saved" / f"{photo.stem}-0-out.npy")
            differences[photo.name] = np.abs(read - expected).max()
    assert len(differences) == 51
    assert all(differences.pop(photo.name) <= 1 for photo in photos.glob("white-*"))
    # Pillow and OpenCV round differently where they mix black ink into the colours.
    assert differences.pop("ink.jpg") <= 2 and differences.pop("jpg-CMYK.jpg") <= 2
    assert {name: levels for name, levels in differences.items() if levels > 0} == {}


@pytest.fixture
def sideways(tmp_path):
    """The toy's frame, as a camera on its side would store it."""
    Image.fromarray(np.rot90(toy.frame())).save(tmp_path / "a.png", exif=turned_by(6))
    return tmp_path / "a.png"


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_scoring_takes_a_turned_photo_at_the_size_that_the_model_sees(tmp_path, suffix):
    photo = tmp_path / f"turned.{suffix}"
    Image.fromarray(PIXELS).save(photo, exif=turned_by(6))
    assert upright_size(photo) == amble.read_photo(photo).shape[1::-1] == (32, 48)


def test_every_way_to_run_takes_a_photo(package, sideways):
    bgr = toy.frame()[..., ::-1]
    with amble.load(package) as model, Image.open(sideways) as image:
        found = [model(sideways), model(str(sideways)), model(image), model(image, "rgb")]
        found += model.wait(model.submit(sideways, lend=True))
        found += model.stream([sideways, bgr], "bgr")
        found += [*model.stream(sideways.parent), *model.stream(str(sideways))]
        assert image.size == (64, 96)
    for results in found:
        toy.assert_finds_the_cells(results)
    path = str(sideways)
    assert [results.path for results in found] == [
        path,
        path,
        None,
        None,
        path,
        path,
        None,
        path,
        path,
    ]
    np.testing.assert_array_equal(amble.read_photo(sideways), toy.frame())
    preprocess = amble.Preprocessor(package)
    for photo in (sideways, Image.fromarray(toy.frame())):
        np.testing.assert_array_equal(preprocess(photo), preprocess(bgr, "bgr"))


def test_what_is_no_frame_is_refused_with_a_remedy(package, sideways):
    (sideways.parent / "clip.mp4").write_bytes(b"")
    cv2.imwrite(str(sideways.parent / "deep.jp2"), DEEP)
    with Image.open(sideways) as closed:
        pass
    with amble.load(package) as model:
        for arguments, words in [
            ((toy.frame(),), "format"),
            ((Image.fromarray(toy.frame()), "bgr"), "states its own colours"),
            (([sideways, sideways],), "give several frames to `stream`"),
            ((closed,), "was closed"),
            ((3, "rgb"), "this int is not"),
            ((sideways.parent,), "is a folder"),
            ((sideways.parent / "clip.mp4",), "is a video"),
            ((sideways.parent / "absent.jpg",), "absent.jpg.*No such file"),
            ((sideways.parent / "deep.jp2",), "more than 8 bits"),
            ((Image.new("F", (8, 8)),), "32-bit values"),
            ((Image.new("1", (32769, 1)),), "limit of 32768"),
        ]:
            with pytest.raises(amble.Error, match=words):
                model(*arguments)
        assert model.in_flight == 0


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "JPEG2000"])
@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::PIL.Image.DecompressionBombWarning")
def test_a_damaged_photo_is_named(package, tmp_path, kind):
    encoded = io.BytesIO()
    Image.fromarray(PIXELS).save(encoded, kind)
    whole, file = encoded.getvalue(), tmp_path / "photo.jpg"
    preprocess = amble.Preprocessor(package)
    for length in (0, 10, len(whole) // 2, len(whole) * 2 // 3):
        file.write_bytes(whole[:length])
        with pytest.raises(amble.Error, match="photo.jpg' is not a photo, or is damaged") as raised:
            preprocess(file)
        assert raised.value.code == "io"
    # Some changes leave a photo that can be read, but none may raise an error of another kind.
    rng = np.random.default_rng(1)
    for place in rng.integers(0, 200, 20):
        file.write_bytes(whole[:place] + bytes([rng.integers(256)]) + whole[place + 1 :])
        try:
            preprocess(file)
        except amble.Error as error:
            assert "photo.jpg" in str(error)


def test_a_stream_gives_what_came_before_a_bad_photo(package, sideways):
    (sideways.parent / "b.heic").write_bytes(b"\0\0\0\x18ftypheic" + bytes(40))
    with amble.load(package) as model:
        stream = model.stream([sideways, sideways.parent / "b.heic"])
        toy.assert_finds_the_cells(next(stream))
        with pytest.raises(amble.Error, match="b.heic' is a.*HEI"):
            next(stream)


def test_photos_need_no_opencv_and_arrays_no_pillow(onnx_file, package, sideways):
    program = f"""
import sys
sys.modules["cv2"] = None
import numpy, amble
amble.load({str(package)!r})(numpy.zeros((64, 96, 3), "uint8"), "rgb").to_json()
assert "PIL" not in sys.modules
package = amble.compile({str(onnx_file)!r}, "new.amble", "a.png", task={toy.TASK})
print(amble.load(package)("a.png").plot().size)
"""
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=sideways.parent)
    assert printed == b"(96, 64)\n"


def test_calibration_frames_have_a_matrix_and_a_range(onnx_file, tmp_path):
    yuv = np.vstack([np.full((64, 96), 90, np.uint8), np.tile(np.uint8([90, 170]), (32, 48))])
    settings = amble.Preprocessing(fit="stretch", std=(1, 1, 1), channels_last=True)
    to_rgb = amble.Preprocessor(settings, amble.TensorSpec("x", "uint8", (1, 64, 96, 3)))

    def scales(frame, **options):
        options |= {"task": toy.TASK, "trial": False, "tolerance": 1}
        package = amble.compile(onnx_file, tmp_path / "toy.amble", [frame], **options)
        return [spec.scale for spec in amble.Decoder(package).tensors]

    usual = scales(yuv, format="nv12")
    for options in ({"matrix": "bt709"}, {"full_range": True}):
        expected = scales(to_rgb(yuv, "nv12", **options)[0], format="rgb")
        assert scales(yuv, format="nv12", **options) == pytest.approx(expected, rel=0.002)
        assert usual != pytest.approx(expected, rel=0.002)


def test_scoring_takes_classes_by_name(package, sideways):
    truth = {
        "images": [{"id": 1, "file_name": "a.png", "width": 96, "height": 64}],
        "categories": [{"id": 1, "name": "red"}, {"id": 2, "name": "green"}],
        "annotations": [
            {"id": 1, "image_id": 1, "category_id": 1, "bbox": [71, 23, 10, 10]},
            {"id": 2, "image_id": 1, "category_id": 2, "bbox": [7, 47, 10, 10]},
        ],
    }
    sideways.with_name("truth.json").write_text(json.dumps(truth))
    for classes in ("green", ["green"], [1]):
        report = amble.evaluate(
            package, sideways, sideways.with_name("truth.json"), classes=classes
        )
        assert [entry["name"] for entry in report["classes"]] == ["green"]
        assert report["map"] == pytest.approx(1)
