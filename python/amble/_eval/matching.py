"""Decides which category of the truth each class of a model stands for.

Names decide where both sides have them. Otherwise data sets differ in how they number classes, so
each usual numbering is tried against what the model found on the labelled objects.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from pycocotools import mask as coco

from amble import _core
from amble._errors import Error, logger
from amble._eval import masks
from amble._eval.found import CONFIDENT, Found, Traits
from amble._eval.truth import Example, Truth, counted, quoted, some

Matching: TypeAlias = dict[int, int]  # The category's id, by the class's number.
Votes: TypeAlias = Counter[tuple[int, int]]  # How many objects of a category were given a class.

# What tools write for a class that has no name: "7", "class_7", or one of ImageNet's "n01440764".
PLACEHOLDER = re.compile(r"(class|label|category|n)?\d*")
ENOUGH_VOTES = 5


def _key(name: str) -> str:
    return str(_core.plain_class_name(unicodedata.normalize("NFKC", name.strip()).casefold()))


def _synonyms(name: str) -> list[str]:
    """ImageNet's labels look like "n01440764 tench, Tinca tinca"."""
    return [key for part in re.split(r",|(?<=^n\d{8})\s", name) if (key := _key(part))]


def _has_names(names: Mapping[int, str]) -> bool:
    return not all(PLACEHOLDER.fullmatch(_key(name)) for name in names.values())


def join_namesakes(truth: Truth) -> None:
    """Makes one category of those that share a name. The others keep their place in the order."""
    first: dict[str, int] = {}
    keys = {category: _key(name) for category, name in truth.categories.items()}
    for label in truth.labels():
        if keys[label.category]:
            label.category = first.setdefault(keys[label.category], label.category)


def _by_name(classes: Mapping[int, str], categories: Mapping[int, str], used: set[int]) -> Matching:
    # Where two categories have one name, the later entry of these dicts is the one with objects.
    order = sorted(categories, key=lambda category: category in used)
    whole = {_key(categories[category]): category for category in order}
    matching = {n: whole[_key(name)] for n, name in classes.items() if name and _key(name) in whole}
    taken = set(matching.values())
    rest = [category for category in order if category not in taken]
    partial = {key: category for category in rest for key in _synonyms(categories[category])}
    for number, name in classes.items():
        if keys := [key for key in _synonyms(name) if key in partial]:
            matching.setdefault(number, partial[keys[0]])
    return matching


def _classes_given(example: Example, found: Found, kind: str) -> list[tuple[int, int]]:
    """The class that the model gave each labelled object that it found, and the object's own."""
    labels = [label for label in example.labels if not label.crowd]
    if not labels or not found.classes:
        return []
    if kind == "classify":
        return [(found.classes[0], labels[0].category)]
    if kind == "segment":
        # An object's class is the one that covers most of it.
        covered = np.array([[masks.overlap(m, o.mask) for o in labels] for m in found.masks])
        close = covered > np.array([masks.area(label.mask) / 2 for label in labels])
    else:
        boxes = np.array([label.box for label in labels])
        close = np.asarray(coco.iou(found.upright_boxes(), boxes, [0] * len(labels))) >= 0.5
        close &= found.scores[:, None] >= CONFIDENT
    return [
        (found.classes[int(column.argmax())], label.category)
        for label, column in zip(labels, close.T, strict=True)
        if column.any()
    ]


def _agreement(matching: Matching, votes: Votes) -> int:
    return sum(n for (number, category), n in votes.items() if matching.get(number) == category)


def _coco_numberings(classes: Mapping[int, str], truth: Truth, used: set[int]) -> list[Matching]:
    """Gives COCO's names to each side that has none, numbered from 0 to 79 or by COCO's ids."""
    by_id = dict(_core.coco_categories())

    def namings(own: Mapping[int, str]) -> list[Mapping[int, str]]:
        if _has_names(own):
            return [own]
        guesses = (dict(enumerate(by_id.values())), by_id)
        return [{number: guess.get(number, "") for number in own} for guess in guesses]

    return [_by_name(a, b, used) for a in namings(classes) for b in namings(truth.categories)]


def _by_number(traits: Traits, truth: Truth, used: set[int], votes: Votes) -> Matching:
    ids = list(truth.categories)
    if traits.has_planes and not any(label.box for label in truth.labels()):
        ids = [category for category in ids if category != 0]  # A class map's background.
    count = traits.class_count or len(traits.labels)
    numbers = range(count or min(max(ids) + 2, 100_000))
    in_order = [dict(zip(numbers, order, strict=False)) for order in (sorted(ids), ids)]
    if count == len(ids):
        return max(in_order, key=lambda matching: _agreement(matching, votes))
    shifted = [{n: n + by for n in numbers if n + by in truth.categories} for by in (0, 1, -1)]
    classes = dict.fromkeys(numbers, "") | dict(enumerate(traits.labels))
    choices = [*shifted, *in_order, *_coco_numberings(classes, truth, used)]
    most = max(_agreement(choice, votes) for choice in choices)
    best = [choice for choice in choices if _agreement(choice, votes) == most]
    differing = {frozenset(pair for pair in c.items() if pair[1] in used) for c in best}
    if most > votes.total() / 2 and len(differing) == 1:
        return best[0]
    if truth.from_zero and max(used) in numbers:
        return shifted[0]
    raise Error(
        f"cannot tell which of the {len(ids)} categories of {quoted(truth.path)} each class of "
        f"{quoted(traits.name)} is, since one side has no names; name the model's classes with "
        "--labels, and the truth's in its own files",
        "bad_task",
    )


def _warn_of_mix_ups(traits: Traits, truth: Truth, matching: Matching, votes: Votes) -> None:
    """Names in the wrong order look like a model that always mistakes one class for another."""
    known = set(matching.values())
    totals: Counter[int] = Counter()
    for (_, category), count in votes.items():
        totals[category] += count if category in known else 0
    wrong = [(n, c, count) for (n, c), count in votes.most_common() if matching.get(n) != c]
    wrong = [entry for entry in wrong if entry[1] in known]
    if _agreement(matching, votes) >= totals.total() / 2:
        wrong = [(n, c, k) for n, c, k in wrong if k >= max(ENOUGH_VOTES, 0.8 * totals[c])]
    if wrong:
        cases = (
            f"{count} of {totals[category]} {quoted(truth.name(category))} for "
            f"{quoted(traits.label(number))}"
            for number, category, count in wrong[:3]
        )
        logger.warning(
            f"{quoted(traits.name)} takes {', '.join(cases)}; unless the model is at fault, its "
            "classes and the truth's are in different orders, which --labels can put right"
        )


def match_classes(traits: Traits, truth: Truth, findings: Sequence[Found] | None) -> Matching:
    """Without `findings`, it only raises if the two sides' names have nothing in common."""
    classes = dict(enumerate(traits.labels))
    used = {label.category for label in truth.labels() if not label.crowd}
    matching = _by_name(classes, truth.categories, used)
    both_named = _has_names(classes) and _has_names(truth.categories)
    if both_named and used.isdisjoint(matching.values()):
        raise Error(
            f"{quoted(traits.name)} has the classes {some(traits.labels)}, and none is among the "
            f"objects of {quoted(truth.path)}: {some(map(truth.name, sorted(used)))}; if they are "
            "the same things, give the model the truth's names with --labels",
            "bad_task",
        )
    if findings is None:
        return matching
    votes: Votes = Counter()
    for example, found in zip(truth.examples, findings, strict=True):
        votes.update(_classes_given(example, found, traits.kind))
    if not both_named and not used <= set(matching.values()):
        matching = _by_number(traits, truth, used, votes)
        pairs = [f"{n} is {quoted(truth.name(c))}" for n, c in matching.items() if c in used]
        # Where the truth gives class numbers, a shift may be the model's fault.
        shifted = (
            truth.from_zero
            and not traits.has_planes
            and any(number != category for number, category in matching.items() if category in used)
        )
        (logger.warning if shifted else logger.info)(
            f"matched {counted(len(pairs), 'class')} of {quoted(traits.name)} by number, for want "
            f"of names: {', '.join(pairs[:3])}{', and so on' if len(pairs) > 3 else ''}"
        )
    _warn_of_mix_ups(traits, truth, matching, votes)
    return matching
