"""Where a command writes each of several inputs."""

import os
from collections.abc import Sequence
from pathlib import Path

from fmacontract.support import files
from fmacontract.support.errors import InputError


def are_several(sources: Sequence[str]) -> bool:
    return len(sources) > 1 or os.path.isdir(sources[0])


def destinations(sources: Sequence[str], folder: str, *suffixes: str) -> dict[Path, Path]:
    """Each input file and its place under `folder`. A folder's layout is kept, and bitcode becomes text."""
    if files.STANDARD_STREAM in sources:
        raise InputError("standard input has no name to write under; give it alone")
    taken: dict[Path, Path] = {}
    for source in map(Path, sources):
        for path in map(Path, files.expand(source, *suffixes)):
            place = Path(folder, path.relative_to(source) if source.is_dir() else path.name)
            place = place if place.suffix == ".mir" else place.with_suffix(".ll")
            if taken.setdefault(place, path) != path:
                raise InputError(f"{taken[place]} and {path} would both be written to {place}")
    return {path: place for place, path in taken.items()}
