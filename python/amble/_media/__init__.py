"""Photos and video for an `amble` command that has no native modules for them, as in a wheel.

The command starts these modules in processes of their own. They only call Pillow and PyAV; every
decision is the command's. cli/io/python_photos.cc and python_video.cc are the other ends.
"""

import contextlib
import importlib
import os
import select
import threading

from amble._channel import Channel

# The library that each module needs: its name, and what pip calls it.
_LIBRARIES = {"photos": ("Pillow", "pillow"), "video": ("PyAV", "av")}


def _end_with_parent(channel: Channel) -> None:
    """Ends the process once the command has finished with it, even while a stream hangs."""
    watcher = select.poll()
    watcher.register(channel.descriptor, select.POLLRDHUP)
    watcher.poll()
    os._exit(0)


def serve(kind: str) -> None:
    """A first answer says whether the library is there. The module `kind` does the rest."""
    channel = Channel()
    threading.Thread(target=_end_with_parent, args=[channel], daemon=True).start()
    with contextlib.suppress(EOFError, ConnectionError):
        channel.send_text("")
        try:
            module = importlib.import_module(f"amble._media.{kind}")
        except ImportError as error:
            library, package = _LIBRARIES[kind]
            channel.send_failure(
                f"this command needs {library} for {kind}, but cannot load it ({error}); run "
                f"`pip install {package}`",
                "unsupported",
            )
            return
        channel.send_success()
        module.answer_requests(channel)
