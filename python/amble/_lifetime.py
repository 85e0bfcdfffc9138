"""Stops the threads of open models while they can still call into Python."""

import atexit
import weakref

from amble._core import Model

_open_models: weakref.WeakSet[Model] = weakref.WeakSet()


def close_at_exit(model: Model) -> None:
    _open_models.add(model)


@atexit.register
def _close_all() -> None:
    for model in list(_open_models):
        model.close()
