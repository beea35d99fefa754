"""A view of the file system, made of links, in which a few files are replaced and the originals are left alone."""

import os
from collections.abc import Iterable
from pathlib import Path


class Mirror:
    """Each path has a twin under `root`. Those of `replaced` are left for the caller to write.

    The twins of their folders and of `folders` are real folders, so that `..` from there stays in the mirror.
    """

    def __init__(self, root: Path, replaced: Iterable[Path], folders: Iterable[Path] = ()) -> None:
        self.root = root.resolve()
        files = {path.resolve() for path in replaced}
        deepest = {*(path.parent for path in files), *(path.resolve() for path in folders if path.is_dir())}
        opened = {folder for path in deepest for folder in (path, *path.parents)}
        for folder in sorted(opened):
            self.twin(folder).mkdir(parents=True, exist_ok=True)
            for name in os.listdir(folder) if os.access(folder, os.R_OK) else ():
                entry = folder / name
                if entry not in opened and entry not in files:
                    # A link to a replaced file, such as libx.so.1, must lead to the replacement.
                    target = Path(os.path.realpath(entry))
                    is_mirrored = target in files or target in opened
                    (self.twin(folder) / name).symlink_to(self.twin(target) if is_mirrored else entry)

    def twin(self, path: Path) -> Path:
        path = path.resolve()
        return self.root / path.relative_to(path.anchor)

    def original(self, path: Path) -> Path:
        return Path(self.root.anchor, path.relative_to(self.root)) if path.is_relative_to(self.root) else path
