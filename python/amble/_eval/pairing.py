"""Finds each photo's entry in the truth, by name. Names may repeat in different folders."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path, PurePath

from amble._errors import logger
from amble._eval.truth import bad_truth, counted, quoted, some


def plain(name: str) -> str:
    """Copying between systems may change a name's case, and how its accents are encoded."""
    return unicodedata.normalize("NFC", name).casefold()


def files_below(folder: Path) -> list[Path]:
    """Leaves out what is hidden. Links are followed, but no folder is read twice."""
    files: list[Path] = []
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        place = os.path.realpath(parent)
        folders[:] = [] if place in seen else sorted(n for n in folders if not n.startswith("."))
        if place not in seen:
            files += [Path(parent, name) for name in sorted(names) if not name.startswith(".")]
        seen.add(place)
    return files


def _shared_ending(a: Sequence[str], b: Sequence[str]) -> int:
    return len(os.path.commonprefix([tuple(map(plain, parts[::-1])) for parts in (a, b)]))


def _mutual_best(likeness: Mapping[tuple[Path, int], float]) -> dict[Path, list[int]]:
    """For each path, its likest entries among those that no other path is more like."""
    entry_best: dict[int, float] = defaultdict(float)
    for (_, entry), score in likeness.items():
        entry_best[entry] = max(entry_best[entry], score)
    offers: dict[Path, dict[int, float]] = defaultdict(dict)
    for (path, entry), score in likeness.items():
        if score == entry_best[entry]:
            offers[path][entry] = score
    return {
        path: [entry for entry, score in scores.items() if score == max(scores.values())]
        for path, scores in offers.items()
    }


def _endings(path: PurePath) -> list[tuple[str, ...]]:
    """The stem with each number of folders before it, from the most."""
    parts = tuple(map(plain, (*path.parent.parts, path.stem)))
    return [parts[start:] for start in range(len(parts))]


def pair_with_names(photos: Sequence[Path], names: Sequence[str], truth: Path) -> dict[Path, int]:
    """Gives the place in `names` of each photo that is there.

    A name may have another machine's folders before it, or another extension.
    """
    listed = [PurePath(name.replace("\\", "/")) for name in names]
    by_ending = defaultdict(list)
    for place, path in enumerate(listed):
        for ending in _endings(path):
            by_ending[ending].append(place)
    likeness = {}
    for photo in photos:
        known = (e for e in _endings(Path(os.path.abspath(photo))) if e in by_ending)
        longest = next(known, ())
        for place in by_ending.get(longest, ()):
            likeness[photo, place] = len(longest) + (0.5 if photo.name == listed[place].name else 0)
    owners: dict[int, Path] = {}
    for photo, places in _mutual_best(likeness).items():
        if len(places) > 1:
            raise bad_truth(
                f"{quoted(photo)} fits several photos of {quoted(truth)}: "
                f"{some(names[place] for place in places)}; give each a name of its own"
            )
        if owners.setdefault(places[0], photo) != photo:
            raise bad_truth(
                f"{quoted(names[places[0]])} of {quoted(truth)} may be {quoted(photo)} or "
                f"{quoted(owners[places[0]])}; name the one folder of photos that it is for"
            )
    return {photo: place for place, photo in owners.items()}


def _mirror_parts(folder: Path) -> list[str]:
    """The same for `val/images` and `val/labels`, and for `images/val` and `masks/val`."""
    kinds = ("images", "labels", "masks", "annotations")
    return [part for part in Path(os.path.abspath(folder)).parts if plain(part) not in kinds]


def pair_with_files(
    photos: Sequence[Path], files: Iterable[Path], suffix: str = ""
) -> dict[Path, Path]:
    """Gives the file that has each photo's stem, perhaps with `suffix` after it.

    All the photos of one folder take their files from one folder. So a photo without a file never
    gets that of a namesake in another part of the data set.
    """
    by_folder: dict[Path, dict[str, Path]] = defaultdict(dict)
    for file in sorted(files, key=lambda file: len(file.name)):
        by_folder[file.parent][plain(file.stem).removesuffix(suffix)] = file
    stems = defaultdict(set)
    for photo in photos:
        stems[photo.parent].add(plain(photo.stem))
    folders = list(by_folder)
    likeness = {
        (own, place): float(_shared_ending(_mirror_parts(own), _mirror_parts(other)))
        for own in stems
        for place, other in enumerate(folders)
        if not stems[own].isdisjoint(by_folder[other])
    }
    chosen = {}
    for own, places in _mutual_best(likeness).items():
        if len(places) > 1:
            raise bad_truth(
                f"the photos in {quoted(own)} have labels in each of "
                f"{some(folders[place] for place in places)}; give one of those as the truth"
            )
        chosen[own] = by_folder[folders[places[0]]]
    pairs = {photo: chosen.get(photo.parent, {}).get(plain(photo.stem)) for photo in photos}
    return {photo: file for photo, file in pairs.items() if file is not None}


def report_unpaired(
    photos: Sequence[Path], paired: Collection[Path], spare: Sequence[Path | str], truth: Path
) -> None:
    """`spare` has the entries of the truth that no photo took. Raises if nothing was paired."""
    lone = [photo.name for photo in photos if photo not in paired]
    if not paired:
        others = f", which has {some(spare)}" if spare else ""
        raise bad_truth(
            f"none of the photos ({some(lone)}) is in {quoted(truth)}{others}; give the truth "
            "that belongs to them"
        )
    if lone:
        logger.warning(
            f"left out {len(lone)} of {len(photos)} photos, which {quoted(truth)} does not have: "
            f"{some(lone)}"
        )
    if spare:
        logger.warning(
            f"left out the labels of {counted(len(spare), 'photo')} that {quoted(truth)} has and "
            f"you did not give: {some(spare)}"
        )
