"""Takes a process that the compiler has started into its toolchain's environment."""

import json
import os
from pathlib import Path

from amble._channel import Channel
from amble.toolchains import environments, offline, worker
from amble.toolchains.interface import Refusal

# An empty stand-in for the package lets its modules be imported without its extension module.
_BOOT = """
import sys, types
package = sys.modules["amble"] = types.ModuleType("amble")
package.__path__ = [sys.argv[1]]
from amble._channel import Channel
try:
    from amble.toolchains import worker
except ModuleNotFoundError as error:
    sys.exit(Channel().send_failure(f"it lacks the module {error.name!r}; {sys.argv[3]}", "io"))
worker.work(Channel(), *sys.argv[2:])
"""


def serve(request: str) -> None:
    channel = Channel()
    channel.send_text("")
    offline.forbid_sockets()
    name = json.loads(request)["name"]
    if name.endswith(".py"):
        return worker.work(channel, request, "install it")
    remedy = environments.install_command(name)
    try:
        if python := environments.own_interpreter(name):
            channel.keep_through_exec()
            package = Path(__file__).parents[1]
            os.execv(python, (python, "-I", "-u", "-c", _BOOT, package, request, remedy))
    except Refusal as refusal:
        return channel.send_failure(str(refusal), "invalid_argument")
    except OSError as error:
        return channel.send_failure(
            f"its environment is broken ({error}); delete it and {remedy}", "io"
        )
    worker.work(channel, request, remedy)
