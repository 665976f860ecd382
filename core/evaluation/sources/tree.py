"""The files under a data set's folder, and finding the one that a table or an annotation means."""

import os
import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path, PurePosixPath

from ...errors import TriscopeError
from ...intake.gather import LITTER
from ..data_set import MOST_EXAMPLES
from ..labels import SPLITS, split_named

MOST_FILES = 3 * MOST_EXAMPLES
NOT_IMAGES = {".txt", ".json", ".yaml", ".yml", ".names", ".cache", ".csv", ".tsv", ".xlsx", ".md", ".xml"}


class NotFoundError(TriscopeError):
    pass


class Tree:
    def __init__(self, folder: Path, *, confined: bool = False) -> None:
        """`confined` is for what was uploaded, which may name no other file of this computer."""
        self.folder, self.confined = folder.absolute(), confined

    @cached_property
    def files(self) -> list[PurePosixPath]:
        """Relative to the folder, in order, and without hidden ones."""
        found: list[PurePosixPath] = []
        for root, folders, names in os.walk(self.folder):
            folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
            place = PurePosixPath(Path(root).relative_to(self.folder).as_posix())
            found += [place / name for name in names if not name.startswith(".") and not LITTER.search(name)]
            if len(found) > MOST_FILES:
                raise TriscopeError(f"{self.folder} holds over {MOST_FILES:,} files. Give the data set its own folder.")
        return sorted(found)

    @cached_property
    def images(self) -> list[PurePosixPath]:
        return [file for file in self.files if file.suffix.lower() not in NOT_IMAGES]

    @cached_property
    def _by_name(self) -> dict[str, list[PurePosixPath]]:
        index = defaultdict(list)
        for file in self.images:
            for name in {file.name.casefold(), file.stem.casefold()}:
                index[name].append(file)
        return dict(index)

    def find(self, name: str, beside: str = "") -> str:
        """The name may differ in case, lack its extension or its first folders, or come from another computer."""
        name = name.replace("\\", "/")
        exact = os.path.normpath(os.path.join(beside, name))
        outside = os.path.isabs(exact) or exact.startswith(os.pardir) or bool(os.path.splitdrive(exact)[0])
        if not (outside and self.confined) and os.path.isfile(os.path.join(self.folder, exact)):
            return exact.replace(os.sep, "/")
        *folders, base = PurePosixPath(name.casefold()).parts or ("",)
        foreign = bool(re.match(r"/|[a-zA-Z]:/", name))

        def fits(file: PurePosixPath) -> bool:
            own = [part.casefold() for part in file.parent.parts]
            shared = min(len(own), len(folders)) if foreign else len(folders)
            return not shared or own[-shared:] == folders[-shared:]

        matches = [str(file) for file in self._by_name.get(base, ()) if fits(file)]
        if len(matches) != 1:
            raise NotFoundError(f"It could be {' or '.join(matches[:3])}." if matches else "There is no such file.")
        return matches[0]


def split_of(file: PurePosixPath) -> str:
    """The split that a folder is named for, such as `valid` or `val2017`."""
    names = (split_named(part.rstrip("0123456789")) for part in file.parent.parts)
    return next((name for name in names if name in SPLITS), "")
