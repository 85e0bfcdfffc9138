"""Stops the threads of open models while they can still call into Python."""

import atexit
import time
import weakref

from amble._core import Model, begin_exit

# How long a program that is ending waits for device calls, in seconds.
PATIENCE = 1.0

_open_models: weakref.WeakSet[Model] = weakref.WeakSet()


def close_at_exit(model: Model) -> None:
    _open_models.add(model)


def close_after(model: Model, exception: BaseException | None) -> None:
    """Closes a model at the end of a `with` block. After Ctrl-C or `sys.exit` it hardly waits."""
    if isinstance(exception, KeyboardInterrupt | SystemExit):
        model.close_soon(PATIENCE)
    else:
        model.close()


@atexit.register
def _close_all() -> None:
    begin_exit()
    deadline = time.monotonic() + PATIENCE
    for model in list(_open_models):
        model.close_soon(max(deadline - time.monotonic(), 0))
