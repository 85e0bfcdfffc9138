"""The figures of a classifier and of a segmenter. Those of a detector are in `detector_scores`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from amble._eval import masks
from amble._eval.found import Found, Traits
from amble._eval.matching import Matching
from amble._eval.truth import Truth


@dataclass(frozen=True)
class Run:
    """A model's results on all the examples, ready to be scored."""

    traits: Traits
    truth: Truth
    findings: Sequence[Found]
    matching: Matching
    categories: list[int]  # Those that count. Each has an object, and a class of the model.


@dataclass(frozen=True)
class Fault:
    """What went wrong on one photo."""

    weight: float = 0  # Only orders the photos.
    words: str = "right"


@dataclass
class Scores:
    overall: dict[str, float] = field(default_factory=dict)
    by_category: dict[int, dict[str, float]] = field(default_factory=lambda: defaultdict(dict))
    faults: dict[int, Fault] = field(default_factory=dict)  # By the place of the example.


def score_classifier(run: Run) -> Scores:
    scores = Scores()
    ranks: dict[int, list[int]] = {category: [] for category in run.categories}
    unranked = 1 << 30
    for place, (example, found) in enumerate(zip(run.truth.examples, run.findings, strict=True)):
        category = example.labels[0].category
        if category not in ranks:
            continue
        given = [run.matching.get(number) for number in found.classes]
        rank = given.index(category) if category in given else unranked
        ranks[category].append(rank)
        if rank > 0 and given:
            taken = f"{run.truth.name(category)} taken for {run.traits.label(found.classes[0])}"
            lead = found.scores[0] - found.scores[min(rank, len(given) - 1)]
            scores.faults[place] = Fault(1 + float(lead), taken)
    # A task that gives fewer than five of its classes has no top-5.
    top_k = run.traits.task.get("top_k", 5)
    for k in (1, 5) if top_k >= min(5, run.traits.class_count or 5) else (1,):
        scores.overall[f"top{k}"] = fmean(rank < k for own in ranks.values() for rank in own)
        for category, own in ranks.items():
            scores.by_category[category][f"top{k}"] = fmean(rank < k for rank in own)
    return scores


def score_segmenter(run: Run) -> Scores:
    """A class's IoU is that of its pixels over all the photos together."""
    scores = Scores()
    shared: Counter[int] = Counter()
    either: Counter[int] = Counter()
    for place, (example, found) in enumerate(zip(run.truth.examples, run.findings, strict=True)):
        true, given = defaultdict(list), defaultdict(list)
        for label in example.labels:
            if label.mask is not None:
                true[label.category].append(label.mask)
        for number, mask in zip(found.classes, found.masks, strict=True):
            given[run.matching.get(number)].append(mask)
        ious = []
        for category in (c for c in run.categories if c in true or c in given):
            a, b = (masks.union(s[category]) if s[category] else None for s in (true, given))
            both = masks.overlap(a, b)
            pixels = masks.area(a) + masks.area(b) - both - masks.overlap(b, example.unlabelled)
            shared[category] += both
            either[category] += pixels
            if pixels > 0:
                ious.append(both / pixels)
        if ious and fmean(ious) < 1:
            scores.faults[place] = Fault(1 - fmean(ious), f"mean IoU {fmean(ious):.2f}")
    for category in run.categories:
        scores.by_category[category]["iou"] = shared[category] / max(either[category], 1)
    scores.overall["mean_iou"] = fmean(own["iou"] for own in scores.by_category.values())
    return scores
