"""Layouts that need no table: a folder for each class, and masks beside their images."""

import re
from collections import defaultdict
from pathlib import PurePosixPath

from ..data_set import DataSet, Example, Problem
from .tree import Tree, split_of

MASK_SUFFIX = re.compile(r"[_ -](mask|seg|segmentation)$")


def read_classes(tree: Tree) -> DataSet:
    """The class is the first folder that is not a split."""
    examples, problems = [], []
    for file in tree.images:
        label = next((part for part in file.parent.parts if not split_of(PurePosixPath(part, "file"))), None)
        if label is None:
            problems.append(Problem(str(file), "It is in no class's folder."))
        else:
            examples.append(Example(file=str(file), label=label, split=split_of(file)))
    return DataSet(name=tree.folder.name, folder=str(tree.folder), examples=examples, problems=problems)


def is_mask(file: PurePosixPath) -> bool:
    return bool(
        {"mask", "masks"} & set(map(str.casefold, file.parent.parts)) or MASK_SUFFIX.search(file.stem.casefold())
    )


def read_masks(tree: Tree) -> DataSet:
    """A mask has its image's name, in a folder `masks` or with `_mask` added."""
    pairs: dict[tuple[str, ...], tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for file in tree.images:
        folders = (part for part in map(str.casefold, file.parent.parts) if part.rstrip("s") not in ("image", "mask"))
        pairs[(*folders, MASK_SUFFIX.sub("", file.stem.casefold()))][is_mask(file)].append(str(file))
    examples, problems = [], []
    for images, masks in pairs.values():
        if len(images) == len(masks) == 1:
            examples.append(Example(file=images[0], mask=masks[0], split=split_of(PurePosixPath(images[0]))))
        else:
            reason = "They share a name." if images and masks else "It has no mask." if images else "It has no image."
            problems.append(Problem(", ".join([*images, *masks]), reason))
    return DataSet(name=tree.folder.name, folder=str(tree.folder), examples=examples, problems=problems)
