"""The steps of an evaluation: read the truth, run the models, match classes, score and draw."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from amble import _core
from amble._errors import ArgumentError, Error, logger
from amble._eval.detector_scores import score_detector
from amble._eval.found import Found, Subject, Traits
from amble._eval.matching import Matching, join_namesakes, match_classes
from amble._eval.pictures import draw_example
from amble._eval.read_truth import read_truth
from amble._eval.scores import Fault, Run, Scores, score_classifier, score_segmenter
from amble._eval.truth import Truth, counted, quoted, some

SCORERS = {"detect": score_detector, "classify": score_classifier, "segment": score_segmenter}
# A trained model that scores less than this on one of these figures was probably misused.
SUSPECT_SCORE = 0.2
MANY_PHOTOS = 1000
TELLING_FIGURES = ("map50", "mask_map50", "keypoint_map50", "top1", "mean_iou")


def _check_tasks(models: Sequence[Traits]) -> None:
    for model in models:
        if model.kind not in SCORERS:
            raise Error(
                f"{quoted(model.name)} has the task {model.kind}, which has no score; give a task "
                "that says what its outputs mean",
                "bad_task",
            )
        if model.kind != models[0].kind:
            raise ArgumentError(
                f"{quoted(models[0].name)} has the task {models[0].kind} and {quoted(model.name)} "
                f"has {model.kind}; compare models of one task"
            )


def _warn_of_own_nms(model: Traits) -> None:
    nms = model.task.get("graph_nms", {})
    limits = []
    if nms.get("conf", 0) > 0.01:
        limits.append(f"drops scores up to {nms['conf']:g}")
    if 0 < nms.get("max_detections", 0) < 100:
        limits.append(f"keeps only {counted(nms['max_detections'], 'detection')}")
    if limits:
        logger.warning(
            f"the NMS in {quoted(model.name)} {' and '.join(limits)}, which lowers its mAP; "
            "published figures use a threshold of 0.001 and 100 or more detections"
        )


def _find(subject: Subject, truth: Truth) -> list[Found]:
    findings = subject.run([example.photo for example in truth.examples])
    for example, found in zip(truth.examples, findings, strict=True):
        if found.size != example.size:
            raise Error(
                f"programs differ on whether {quoted(example.photo)} is upright; save it without "
                "an orientation tag",
                "io",
            )
    return findings


def _shared_categories(truth: Truth, matchings: Sequence[Matching], first: Traits) -> list[int]:
    """Models are judged only on what all of them can find."""
    objects = Counter(label.category for label in truth.labels() if not label.crowd)
    known = set(objects).intersection(*(matching.values() for matching in matchings))
    if first.classes:
        known &= {matchings[0].get(number) for number in first.classes}
    if not known:
        raise Error(
            f"no class that {quoted(truth.path)} has objects of is among those of every model; "
            "name their classes alike with --labels, and check any --classes",
            "bad_task",
        )
    if first.classes:
        return sorted(known)
    backgrounds = ("", "background") if first.kind == "segment" else ()
    others = [c for c, _ in objects.most_common() if c not in known]
    if others := [c for c in others if c != 0 or truth.categories[c].lower() not in backgrounds]:
        logger.warning(
            f"the figures cover {counted(len(known), 'class')}, and leave out {len(others)} that "
            f"the truth has and the model lacks: {some(map(truth.name, others))}; if it knows "
            "them by other names, give it the truth's with --labels"
        )
    return sorted(known)


def _report(run: Run, scores: Scores) -> dict[str, Any]:
    for figure in TELLING_FIGURES:
        if scores.overall.get(figure, 1) < SUSPECT_SCORE:
            logger.warning(
                f"the {figure} of {quoted(run.traits.name)} is only {scores.overall[figure]:.3f}; "
                "see with --draw whether the labels fit the photos, and check how the model "
                "wants its pixels (--color, --mean, --std, --fit)"
            )
            break
    wanted = set(run.categories)
    objects = Counter(label.category for label in run.truth.labels() if not label.crowd)
    examples = run.truth.examples
    if run.traits.kind == "classify":
        examples = [example for example in examples if example.labels[0].category in wanted]
    classes = [
        {"name": run.truth.name(c), "id": c, "objects": objects[c], **scores.by_category[c]}
        for c in run.categories
    ]
    head = {"model": run.traits.name, "task": run.traits.kind, "photos": len(examples)}
    return head | scores.overall | {"classes": classes}


def _worst_places(scores: Sequence[Scores], count: int) -> list[int]:
    """With two models, these are the photos on which the first falls furthest behind."""

    def loss(place: int) -> float:
        first, *others = (own.faults.get(place, Fault()).weight for own in scores)
        return first - sum(others)

    places = sorted(scores[0].faults, key=lambda place: (-loss(place), place))
    return [place for place in places[:count] if loss(place) > 0]


def _picture_paths(folder: Path | None, count: int, photos: Sequence[Path]) -> list[Path]:
    paths = [] if folder is None else [folder / f"worst-{n + 1:02}.jpg" for n in range(count)]
    for path in paths:
        _core.require_replaceable_photo(path, photos)
    return paths


def evaluate_subjects(
    subjects: Sequence[Subject],
    photos: Sequence[Path],
    truth_path: Path,
    draw: Path | None,
    worst: int,
) -> dict[str, Any]:
    """Gives the first subject's report, with any second one's under the key "against"."""
    models = [subject.traits for subject in subjects]
    _check_tasks(models)
    photos = list({os.path.abspath(photo): photo for photo in photos}.values())
    pictures = _picture_paths(draw, min(worst, len(photos)), photos)
    truth = read_truth(truth_path, photos, models)
    join_namesakes(truth)
    for model in models:
        match_classes(model, truth, None)
        _warn_of_own_nms(model)

    findings = [_find(subject, truth) for subject in subjects]
    matchings = [match_classes(m, truth, own) for m, own in zip(models, findings, strict=True)]
    categories = _shared_categories(truth, matchings, models[0])
    runs = [
        Run(model, truth, own, matching, categories)
        for model, own, matching in zip(models, findings, matchings, strict=True)
    ]
    if len(truth.examples) > MANY_PHOTOS:
        logger.info(f"scoring the results of {len(truth.examples)} photos, which may take minutes")
    scores = [SCORERS[run.traits.kind](run) for run in runs]
    report, *others = (_report(run, own) for run, own in zip(runs, scores, strict=True))

    report["worst"] = []
    for rank, place in enumerate(_worst_places(scores, worst)):
        photo = os.fsencode(truth.examples[place].photo).decode(errors="replace")
        report["worst"].append({"photo": photo, "fault": scores[0].faults[place].words})
        if pictures:
            _core.write_bytes(pictures[rank], draw_example(place, runs, scores))
    return report | ({"against": others[0]} if others else {})
