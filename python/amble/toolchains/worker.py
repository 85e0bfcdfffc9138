"""Runs a toolchain for the compiler. src/compile/toolchain/toolchain.h describes the exchange."""

import contextlib
import dataclasses
import importlib
import inspect
import json
import math
import os
import runpy
import shutil
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from amble._channel import Channel
from amble.toolchains import offline
from amble.toolchains.interface import Array, Build, Refusal, Simulator, Tensor, Toolchain


def _redirect_output() -> None:
    with open(os.environ.get("AMBLE_TOOLCHAIN_LOG") or os.devnull, "ab") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())


@contextlib.contextmanager
def _answering(channel: Channel, remedy: str) -> Iterator[None]:
    """Tells the compiler whether the block succeeded. If it did not, the exchange is over."""
    try:
        yield
    except Refusal as refusal:
        message = str(refusal)
    except ModuleNotFoundError as error:
        message = f"it lacks the module {error.name!r}; {remedy}"
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        message = (
            f"it raised {type(error).__name__}: {' '.join(str(error).split())}; name a file in "
            "AMBLE_TOOLCHAIN_LOG to see what it prints"
        )
    else:
        channel.send_success()
        return
    channel.send_failure(message, "unsupported")
    raise EOFError


def _open(name: str, argument: str, options: dict[str, str]) -> Toolchain:
    if not name.endswith(".py"):
        members = vars(importlib.import_module(f"amble.toolchains.{name}.toolchain"))
    elif Path(name).is_file():
        members = runpy.run_path(name)
    else:
        raise Refusal("there is no such file")
    if "Toolchain" not in members:
        raise Refusal("it has no class Toolchain; docs/reference/toolchains.md shows one")
    arguments = [argument] if argument else []
    try:
        inspect.signature(members["Toolchain"]).bind(*arguments, **options)
    except TypeError as error:
        raise Refusal(f"it does not take that argument or option ({error})") from None
    toolchain: Toolchain = members["Toolchain"](*arguments, **options)
    return toolchain


def _report(build: Build) -> str:
    def plain(value: Any) -> Any:
        if isinstance(value, Tensor):
            return dataclasses.asdict(value)
        return value.tolist() if isinstance(value, np.generic | np.ndarray) else list(value)

    def members(of: object, *names: str) -> dict[str, Any]:
        return {name: getattr(of, name) for name in names}

    report = members(build, "format", "inputs", "outputs", "cpu_layers", "notes")
    if build.simulator:
        report["simulator"] = members(build.simulator, "name", "inputs", "outputs")
    return json.dumps(report, default=plain)


def _receive(channel: Channel, tensor: Tensor) -> Array:
    data = channel.receive_bytes(math.prod(tensor.shape) * np.dtype(tensor.type).itemsize)
    return np.frombuffer(data, tensor.type).reshape(tensor.shape)


def _simulate(simulator: Simulator, inputs: list[Array]) -> list[bytes]:
    results = [np.asarray(result) for result in simulator.run(inputs)]
    given = [(result.dtype.name, result.size) for result in results]
    described = [(tensor.type, math.prod(tensor.shape)) for tensor in simulator.outputs]
    if given != described:
        raise Refusal(f"its simulator gave the types and sizes {given}, but describes {described}")
    return [result.tobytes() for result in results]


def _exchange(channel: Channel, request: dict[str, Any], remedy: str) -> None:
    with _answering(channel, remedy):
        _redirect_output()
        toolchain = _open(request["name"], request["argument"], request["options"])
        needs = json.dumps({"target": toolchain.target, "takes_qdq": toolchain.takes_qdq})
    channel.send_text(needs)

    channel.receive_text()
    with _answering(channel, remedy):
        os.chdir(request["parts"])
        build = toolchain.build(Path(request["parts"]))
        report, program = _report(build), bytes(build.program)
    channel.send_text(report)
    channel.send_text(program)

    while build.simulator:
        channel.receive_text()
        inputs = [_receive(channel, tensor) for tensor in build.simulator.inputs]
        with _answering(channel, remedy):
            outputs = _simulate(build.simulator, inputs)
        for output in outputs:
            channel.send_bytes(output)


def work(channel: Channel, request: str, remedy: str) -> None:
    """`remedy` says how to install what the toolchain lacks."""
    offline.explain_refusals()
    fields = json.loads(request)
    try:
        with contextlib.suppress(EOFError, ConnectionError, KeyboardInterrupt):
            _exchange(channel, fields, remedy)
    finally:
        # The compiler may have been killed, and the folder holds the user's photos.
        shutil.rmtree(fields["parts"], ignore_errors=True)
