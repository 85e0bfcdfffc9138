"""Runs a package over a folder of photos with Ray Data, with one model for each actor.

    python ray_photos.py MODEL.amble PHOTOS

It needs `ray[data]`. Set RAY_ADDRESS to use a cluster, each of whose machines must have
the package at the same path. Ray retries the photos of an actor that dies.
"""

import io
import json
import sys
from pathlib import Path
from typing import Any

import ray
from PIL import Image

import amble


def decoded(data: bytes) -> Image.Image | None:
    try:
        photo = Image.open(io.BytesIO(data))
        photo.load()
    except (OSError, SyntaxError):
        return None
    return photo


class Detector:
    """One actor. It takes rows of a path and its bytes, and returns a line of JSON for each."""

    def __init__(self, package: str) -> None:
        self.model = amble.load(package)

    def __call__(self, batch: dict[str, Any]) -> dict[str, list[str]]:
        photos = [decoded(data) for data in batch["bytes"]]
        stream = self.model.stream(photo for photo in photos if photo is not None)
        lines = []
        for path, photo in zip(batch["path"], photos, strict=True):
            found: dict[str, Any] = {"error": "not a photo"}
            if photo is not None:
                results = next(stream)
                found = {"boxes": results.boxes.tolist(), "labels": results.labels}
            lines.append(json.dumps({"input": Path(path).name} | found))
        return {"json": lines}


def run(package: Path, photos: Path, detector: type = Detector, actors: int = 2) -> list[str]:
    rows = ray.data.read_binary_files(str(photos), include_paths=True).map_batches(
        detector,
        fn_constructor_args=[str(package.resolve())],
        compute=ray.data.ActorPoolStrategy(size=actors),
        batch_size=4,
        num_cpus=1,  # With accelerators, also ask for one: resources={"npu": 1}.
    )
    return sorted(row["json"] for row in rows.take_all())


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    print(*run(Path(sys.argv[1]), Path(sys.argv[2])), sep="\n")
