"""What a TFLite file says of itself: in its makers' metadata, and in the ZIP at its end."""

import ast
import importlib
import io
import json
import zipfile
import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from amble._tflite.model import Model, Tensor, damaged, require_at_most

# The build copies these from MediaPipe's package. They have no types.
schema: Any = importlib.import_module("amble._metadata_schema")
detector_schema: Any = importlib.import_module("amble._detector_schema")

MOST_ITEMS = 10_000
MOST_FILE_BYTES = 1 << 26
MOST_EXPORT_BYTES = 1 << 22
LABEL_KINDS = (
    schema.AssociatedFileType.TENSOR_AXIS_LABELS,
    schema.AssociatedFileType.TENSOR_VALUE_LABELS,
)


@dataclass
class Metadata:
    mean: list[float] | None = None
    std: list[float] | None = None
    is_rgb: bool = False
    label_file: str | None = None
    labels: bytes | None = None  # That file's bytes.
    export: dict[str, Any] | None = None  # What Ultralytics' exporter wrote.
    detector: Any = None  # The schema's view of a detector's anchors and their decoding.
    boxes: Tensor | None = None  # The output that the metadata calls the location.
    class_map: Tensor | None = None  # The output that it calls an image.
    warnings: list[str] = field(default_factory=list)


def _items(table: Any, name: str) -> list[Any]:
    count = require_at_most(getattr(table, name + "Length")(), MOST_ITEMS, "entries of metadata")
    return [getattr(table, name)(index) for index in range(count)]


def _image_properties(tensor: Any) -> Any:
    content = tensor.Content()
    if (
        content is None
        or content.ContentPropertiesType() != schema.ContentProperties.ImageProperties
    ):
        return None
    kind = content.ContentPropertiesType()
    return (
        schema.ContentPropertiesCreator(kind, content.ContentProperties())
        or schema.ImagePropertiesT()
    )


def _read_input(tensor: Any, found: Metadata) -> None:
    image = _image_properties(tensor)
    found.is_rgb = image is not None and image.colorSpace == schema.ColorSpaceType.RGB
    for unit in _items(tensor, "ProcessUnits"):
        if unit.OptionsType() != schema.ProcessUnitOptions.NormalizationOptions:
            continue
        options = schema.ProcessUnitOptionsCreator(unit.OptionsType(), unit.Options())
        mean, std = np.broadcast_to(options.mean, 3), np.broadcast_to(options.std, 3)
        if not np.isfinite([mean, std]).all() or not std.all():
            raise damaged("its metadata has a mean or std that pixels cannot be normalised with")
        found.mean, found.std = mean.tolist(), std.tolist()


def _read_tables(model: Model, found: Metadata) -> None:
    root = schema.ModelMetadata.GetRootAs(model.metadata["TFLITE_METADATA"].tobytes(), 0)
    if root.SubgraphMetadataLength() == 0:
        return
    graph = root.SubgraphMetadata(0)
    if graph.InputTensorMetadataLength() > 0:
        _read_input(graph.InputTensorMetadata(0), found)
    for table, output in zip(_items(graph, "OutputTensorMetadata"), model.outputs, strict=False):
        if table.Name() == b"location":
            found.boxes = output
        if _image_properties(table) is not None:
            found.class_map = output
        # Further files of labels are in other languages.
        if found.label_file is None:
            files = [f for f in _items(table, "AssociatedFiles") if f.Type() in LABEL_KINDS]
            found.label_file = files[0].Name().decode(errors="replace") if files else None
    for custom in _items(graph, "CustomMetadata"):
        if custom.Name() == b"DETECTOR_METADATA":
            data = custom.DataAsNumpy().tobytes()
            if detector_schema.ObjectDetectorOptions.ObjectDetectorOptionsBufferHasIdentifier(
                data, 0
            ):
                found.detector = detector_schema.ObjectDetectorOptions.GetRootAs(data, 0)


def _appended_files(contents: bytes) -> dict[str, bytes]:
    if not zipfile.is_zipfile(io.BytesIO(contents)):
        return {}
    with zipfile.ZipFile(io.BytesIO(contents)) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        require_at_most(len(members), MOST_ITEMS, "appended files")
        size = sum(member.file_size for member in members)
        require_at_most(size, MOST_FILE_BYTES, "bytes of appended files")
        if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members):
            raise damaged("the files at its end are packed in an unknown way")
        try:
            # With no size, `read` would inflate all that there is, whatever the header claims.
            return {m.filename: archive.open(m).read(m.file_size) for m in members}
        except (EOFError, RuntimeError, zlib.error):
            raise damaged("the files at its end cannot be unpacked") from None


def _export_in(data: bytes) -> dict[str, Any] | None:
    """The exporter writes JSON, and used to write a dict as Python prints it."""
    if len(data) > MOST_EXPORT_BYTES or not data.lstrip().startswith(b"{"):
        return None
    for parse in (json.loads, ast.literal_eval):
        try:
            stated = parse(data.decode())
        except (MemoryError, RecursionError, SyntaxError, TypeError, ValueError):
            continue
        if isinstance(stated, dict) and {"names", "task"} <= stated.keys():
            return stated
    return None


def read_metadata(contents: bytes, model: Model) -> Metadata:
    found = Metadata()
    if "TFLITE_METADATA" in model.metadata:
        _read_tables(model, found)
    files = _appended_files(contents)
    found.export = next(filter(None, map(_export_in, files.values())), None)
    if found.export is not None:
        return found
    if found.label_file is None:
        named = [name for name in files if "label" in name.lower() or name.endswith(".names")]
        found.label_file = named[0] if len(named) == 1 else None
    if found.label_file in files:
        found.labels = files[found.label_file]
    elif found.label_file is not None:
        found.warnings.append(
            f"its metadata lists '{found.label_file}', which it lacks, so classes go by their "
            "numbers unless --labels names them"
        )
    return found
