"""Boxes in COCO's and in YOLO's layout."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

from pydantic import BaseModel, FiniteFloat, ValidationError

from ...errors import TriscopeError
from ...geometry import Box
from ...tables import MOST_BYTES
from ..data_set import DataSet, Example, Problem
from .tree import NotFoundError, Tree, split_of

NAME_FILES = ("data.yaml", "dataset.yaml", "data.yml", "classes.txt", "obj.names")


class _Image(BaseModel, extra="allow"):
    id: int | str
    file_name: str
    width: FiniteFloat = 0
    height: FiniteFloat = 0
    patient: int | str = ""


class _Annotation(BaseModel):
    image_id: int | str
    category_id: int | str
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    iscrowd: bool = False


class _Category(BaseModel):
    id: int | str
    name: str


class _Coco(BaseModel):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


def read_coco(files: Sequence[PurePosixPath], tree: Tree) -> DataSet:
    examples, problems = [], []
    for file in files:
        try:
            coco = _Coco.model_validate_json(_text(tree, file))
        except ValidationError as error:
            first = error.errors()[0]
            raise TriscopeError(f"{file} is not COCO: {'.'.join(map(str, first['loc']))}: {first['msg']}.") from error
        names, own = {each.id: each.name for each in coco.categories}, defaultdict(list)
        for annotation in coco.annotations:
            own[annotation.image_id].append(annotation)
        unknown = own.keys() - {image.id for image in coco.images}
        problems += [
            Problem(f"{file}, image {each}", "It has boxes, but is not listed.") for each in sorted(map(str, unknown))
        ]
        for image in coco.images:
            marks = own[image.id]
            try:
                path = tree.find(image.file_name, str(file.parent))
                if any(each.category_id not in names or min(each.bbox[2:]) <= 0 for each in marks):
                    raise NotFoundError("One of its boxes has no area, or a category that is not listed.")
            except NotFoundError as error:
                problems.append(Problem(f"{file}, {image.file_name}", str(error)))
                continue
            example = Example(
                file=path,
                patient=str(image.patient),
                split=split_of(PurePosixPath(path)) or split_of(PurePosixPath(*re.split("[_.-]", file.name))),
                boxes=[(names[each.category_id], _from_corner(*each.bbox)) for each in marks],
                unsure=sorted({names[each.category_id] for each in marks if each.iscrowd}),
                size=(image.width, image.height) if min(image.width, image.height) > 0 else None,
                columns={name: str(value) for name, value in (image.model_extra or {}).items()},
            )
            examples.append(example)
    return DataSet(name=tree.folder.name, folder=str(tree.folder), examples=examples, problems=problems)


def read_yolo(tree: Tree) -> DataSet:
    """An image with no text file has no objects."""
    names, examples, problems = _class_names(tree), [], []
    texts = {
        _partner(file): file for file in tree.files if file.suffix.lower() == ".txt" and file.name not in NAME_FILES
    }
    for image in tree.images:
        text = texts.pop(_partner(image), None)
        try:
            lines = filter(str.strip, _text(tree, text).splitlines()) if text else ()
            boxes = [_yolo_box(line, names) for line in lines]
        except ValueError:
            problems.append(Problem(str(text), "A line is not a listed class and four numbers from 0 to 1."))
        else:
            examples.append(Example(file=str(image), split=split_of(image), boxes=boxes, size=(1, 1)))
    problems += [Problem(str(file), "It has no image.") for file in texts.values() if "labels" in file.parts]
    return DataSet(name=tree.folder.name, folder=str(tree.folder), examples=examples, problems=problems)


def _partner(file: PurePosixPath) -> tuple[str, ...]:
    """What an image and its text file have in common."""
    return (
        *(part for part in map(str.casefold, file.parent.parts) if part not in ("images", "labels")),
        file.stem.casefold(),
    )


def _from_corner(x: float, y: float, width: float, height: float) -> Box:
    return Box(x, y, x + width, y + height)


def _yolo_box(line: str, names: dict[int, str]) -> tuple[str, Box]:
    number, x, y, width, height = map(float, line.replace(",", ".").split())
    if number not in names or not (0 <= x <= 1 and 0 <= y <= 1 and 0 < width <= 1.01 and 0 < height <= 1.01):
        raise ValueError(line)
    return names[int(number)], _from_corner(x - width / 2, y - height / 2, width, height)


def _class_names(tree: Tree) -> dict[int, str]:
    import yaml

    file = next((file for name in NAME_FILES for file in tree.files if file.name.lower() == name), None)
    if file is None:
        raise TriscopeError(f"YOLO's class numbers need their names. Add one of: {', '.join(NAME_FILES)}.")
    if not file.suffix.startswith(".y"):
        return dict(enumerate(map(str.strip, _text(tree, file).strip().splitlines())))
    try:
        names = yaml.safe_load(_text(tree, file))["names"]
        return {
            int(number): str(name) for number, name in (names.items() if isinstance(names, dict) else enumerate(names))
        }
    except (yaml.YAMLError, KeyError, TypeError, ValueError) as error:
        raise TriscopeError(f"{file} does not list the classes under `names`.") from error


def _text(tree: Tree, file: PurePosixPath) -> str:
    path = tree.folder / file
    if path.stat().st_size > 4 * MOST_BYTES:
        raise TriscopeError(f"{file} is past the limit of {4 * MOST_BYTES // 1_000_000} MB for annotations.")
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise TriscopeError(f"{file} is not UTF-8 text. Save it as UTF-8.") from error
