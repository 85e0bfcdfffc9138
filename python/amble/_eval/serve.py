"""Evaluates for the `amble eval` command, which runs the models itself.

An answer says whether the packages are there. The command then sends the models' traits as JSON,
the truth's path, the folder to draw in, and each photo's path, which an empty text ends. From then
on, this end sends a failure, or else a success and two texts:

    "note" or "warning"  a message
    "run"                a model and photos, by number; the command sends their sizes and results
    "report"             the report, which is the last
"""

import contextlib
import functools
import json
import logging
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from amble._channel import Channel
from amble._errors import Error, logger
from amble._eval import require_packages

if TYPE_CHECKING:
    from amble._eval.found import Found


class _Parent(logging.Handler):
    """The command, which also prints what is logged here."""

    def __init__(self, channel: Channel) -> None:
        super().__init__()
        self._channel = channel

    def send(self, kind: str, content: str) -> None:
        self._channel.send_success()
        self._channel.send_text(kind)
        self._channel.send_text(content)

    def emit(self, record: logging.LogRecord) -> None:
        self.send("note" if record.levelno < logging.WARNING else "warning", record.getMessage())

    def run(self, model: int, places: dict[Path, int], photos: Sequence[Path]) -> list["Found"]:
        from amble._eval.found import Found

        self.send("run", json.dumps({"model": model, "photos": [places[p] for p in photos]}))
        findings = []
        for _ in photos:
            width, height = map(int, self._channel.receive_text().split())
            findings.append(Found.from_json(self._channel.receive_text(), (width, height)))
        return findings


def _evaluate(channel: Channel) -> None:
    require_packages()
    channel.send_success()
    # These load while the command opens its models.
    from amble._eval.evaluation import evaluate_subjects
    from amble._eval.found import Subject, Traits

    request = json.loads(channel.receive_text())
    truth, draw = channel.receive_text(), channel.receive_text()
    photos = [Path(name) for name in iter(channel.receive_text, "")]
    places = {photo: place for place, photo in enumerate(photos)}
    parent = _Parent(channel)
    logger.addHandler(parent)
    logger.setLevel(logging.INFO)
    subjects = [
        Subject(Traits.of(*traits), functools.partial(parent.run, number, places))
        for number, traits in enumerate(request["models"])
    ]
    folder = Path(draw) if draw else None
    report = evaluate_subjects(subjects, photos, Path(truth), folder, request["worst"])
    parent.send("report", json.dumps(report))


def serve(_argument: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C needs no traceback.
    channel = Channel()
    channel.send_text("")
    # If the command has ended, it has said why.
    with contextlib.suppress(EOFError, ConnectionError):
        try:
            _evaluate(channel)
        except Error as error:
            channel.send_failure(str(error), error.code)
