"""A made-up vendor's runtime for toy.py's detector, which stores tensors in its own way."""

import os
import time

import numpy as np

import amble

# It takes pixels as they are, and has one more output than the model needs.
INPUTS = [amble.TensorSpec("pixels", "uint8", (1, 64, 96, 3))]
OUTPUTS = [
    amble.TensorSpec("result:0", "int16", (1, 8, 12, 2), scale=1 / 1024),
    amble.TensorSpec("temperature", "float32", (1, 1)),
    amble.TensorSpec("result:1", "float32", (1, 8, 12, 4)),
]


def run(inputs):
    """The network's layers in NumPy, channels last."""
    (pixels,) = inputs
    assert pixels.dtype == np.uint8 and pixels.shape == (1, 64, 96, 3)
    cells = pixels.reshape(1, 8, 8, 12, 8, 3).mean(axis=(2, 4)) / 255
    logits = cells @ np.array([[6, 0, -6], [0, 5, -6]]).T - 3
    margins = cells[..., :2].sum(axis=3, keepdims=True) * [-1, -1, 1, 1]
    codes = np.round(logits * 1024).astype(np.int16)
    return [codes, np.float32([[40]]), margins.astype(np.float32)]


def run_with_sigmoid(inputs):
    codes, *others = run(inputs)
    return [np.float32(1 / (1 + np.exp(-codes / 1024))), *others]


class Acme:
    def __init__(self, board="0", fault="", scores="logits"):
        if board != "0":
            raise OSError(f"there is no board {board}")
        print("Acme runtime 1.0")
        self.fault = fault
        self.scores = scores

    def load(self, program):
        if program.format != "onnx" or not program.data:
            raise ValueError(f"cannot load a program of format {program.format}")
        if self.scores == "probabilities":
            scores = amble.TensorSpec("result:0", "float32", OUTPUTS[0].shape)
            return amble.LoadedProgram(run_with_sigmoid, INPUTS, [scores, *OUTPUTS[1:]])
        return amble.LoadedProgram(self.run, INPUTS, OUTPUTS)

    def run(self, inputs):
        if self.fault == "raise":
            raise OSError("the board overheated")
        if self.fault == "crash":
            os._exit(3)
        if self.fault == "hang":
            print("hanging")
            time.sleep(600)
        return run(inputs)
