"""Compiles the shared models for every target, then runs and verifies each package.

./dev python bench/sweep.py [MODEL...] [--target NAME]... [--photos N]

It fails if a model does not compile or run, or if any step but quantization is beyond tolerance.
"""

import argparse
import json
import tempfile
from pathlib import Path

from models import FLAGS, SHARED, TARGETS, amble, model_path

PHOTO = SHARED / "photos" / "free" / "astronaut.png"
# Finding the decode of these raw heads takes more photos than the sweep uses.
MODELS = [name for name in FLAGS if name not in ("picodet-s-320", "yolo-fastest-v2")]


def check(model: str, target: str, package: Path, photos: list[Path]) -> tuple[bool, str]:
    source = model_path(model)
    samples = [argument for photo in photos for argument in ("--calibrate", photo)]
    flags = "--target", target, "--tolerance", 1, *FLAGS[model]
    done = amble("compile", source, "-o", package, *samples, *flags)
    if done.returncode == 0:
        done = amble("run", package, PHOTO)
    if done.returncode == 0:
        done = amble("verify", package, "--against", source, PHOTO, "--json")
    if not done.stdout.startswith("{"):
        return False, done.stderr.strip()
    checks = json.loads(done.stdout)["checks"]
    exact = all(check["passed"] for step, check in checks.items() if step != "quantization")
    return exact, "  ".join(f"{step} {check['error']:.2g}" for step, check in checks.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS, metavar="MODEL")
    parser.add_argument("--target", action="append")
    parser.add_argument("--photos", type=int, default=2, help="calibration photos")
    arguments = parser.parse_args()
    photos = sorted((SHARED / "photos" / "calibration").iterdir())[: arguments.photos]
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        for model in arguments.models:
            for target in arguments.target or TARGETS:
                passed, summary = check(model, target, Path(folder) / "model.amble", photos)
                failures += not passed
                print(
                    f"{model:<19}{target:<9}{'ok' if passed else 'FAILED':<7}{summary}", flush=True
                )
    raise SystemExit(1 if failures else 0)


if __name__ == "__main__":
    main()
