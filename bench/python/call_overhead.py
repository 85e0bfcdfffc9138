"""What a Decoder call costs from Python beyond its cost from C++, on the same memory."""

import ctypes
import timeit
from pathlib import Path

import numpy as np

import amble

ROOT = Path(__file__).resolve().parents[2]
CASE = ROOT.parent / "shared" / "cases" / "yolov8n"
CALLS = 100


def main() -> None:
    if not CASE.exists():
        print("python/yolov8n skipped: needs the cases in ../shared")
        return
    library = ctypes.CDLL(str(ROOT / "build/default/lib/libamble_native_loop.so"))
    native = library.amble_seconds_per_call
    native.argtypes = [ctypes.c_char_p, ctypes.c_void_p, ctypes.c_int]
    native.restype = ctypes.c_double

    decoder = amble.Decoder(CASE)
    sizes = decoder.buffer_sizes
    frame = np.fromfile(CASE / "frames.bin", np.int8).reshape(-1, sum(sizes))[2]
    parts = zip(np.split(frame, np.cumsum(sizes)[:-1]), decoder.tensors, strict=True)
    buffers = [part.reshape(spec.buffer_shape) for part, spec in parts]
    rounds = [
        (
            native(bytes(CASE), frame.ctypes.data, CALLS),
            timeit.timeit(lambda: decoder(buffers, conf=0.25, iou=0.45), number=CALLS) / CALLS,
        )
        for _ in range(100)
    ]
    cpp, python = 1e6 * np.median(rounds, axis=0)
    print(f"python/yolov8n: C++ {cpp:.1f} us, Python {python:.1f} us, {python - cpp:.1f} us more")


if __name__ == "__main__":
    main()
