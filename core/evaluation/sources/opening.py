"""From a table, an annotation file, a folder or a zip to a data set."""

import mmap
import shutil
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from ...errors import RefusedError, TriscopeError
from ...intake.files import File, refusing
from ...intake.limits import check_bytes
from ...settings import home
from ..data_set import DataSet, some
from .boxes import NAME_FILES, read_coco, read_yolo
from .folders import is_mask, read_classes, read_masks
from .table import read_labels
from .tree import MOST_FILES, Tree

TABLES = (".csv", ".tsv", ".xlsx")
UNPACKED = "data-sets"


def open_data_set(path: Path, columns: Mapping[str, str] | None = None) -> DataSet:
    try:
        if path.is_dir():
            return _in_folder(Tree(path), columns or {}).checked()
        if path.suffix.lower() == ".zip":
            return open_zip(File.at(path), columns)
        if path.suffix.lower() == ".json":
            above = path.absolute().parent.name.lower() == "annotations"
            tree = Tree(path.absolute().parents[above])
            return read_coco([PurePosixPath(*path.absolute().parts[-1 - above :])], tree).checked()
        return read_labels(path, Tree(path.parent), columns or {}).checked()
    except OSError as error:
        raise TriscopeError(f"{error.filename or path} cannot be read: {error.strerror}.") from error


def open_zip(file: File, columns: Mapping[str, str] | None = None) -> DataSet:
    """It is unpacked into the site's folder, where a stored run can still open its images."""
    folder = home() / UNPACKED / file.sha256
    if not folder.exists():
        _unpack(file, folder)
    # Zipping a folder puts everything one level down.
    while len(inside := [each for each in folder.iterdir() if not each.name.startswith((".", "__MACOSX"))]) == 1:
        if not inside[0].is_dir() or folder.name != file.sha256:
            break
        folder = inside[0]
    found = _in_folder(Tree(folder, confined=True), columns or {})
    return found.model_copy(update={"name": file.base_name}).checked()


def _unpack(file: File, folder: Path) -> None:
    home().mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        with refusing("zip archive"), zipfile.ZipFile(file.open()) as archive:
            entries = archive.infolist()
            if len(entries) > MOST_FILES:
                raise RefusedError(f"The archive holds {len(entries):,} files. The limit is {MOST_FILES:,}.")
            size = sum(entry.file_size for entry in entries)
            check_bytes(size, "The archive unpacks to")
            if size > shutil.disk_usage(scratch).free:
                raise RefusedError(f"There is no room to unpack the archive in {folder.parent}.")
            for entry in entries:
                entry.filename = entry.filename.replace("\\", "/")
            Path(scratch, "set").mkdir(mode=0o700)
            archive.extractall(Path(scratch, "set"), entries)
        if not folder.exists():
            Path(scratch, "set").rename(folder)


def _in_folder(tree: Tree, columns: Mapping[str, str]) -> DataSet:
    tables = [file for file in tree.files if file.suffix.lower() in TABLES and len(file.parts) == 1]
    tables = [file for file in tables if file.stem.lower() == "labels"] or tables
    if len(tables) > 1:
        raise TriscopeError(
            f"There are several tables: {some(list(map(str, tables)))}. Name the one to use labels.csv."
        )
    if tables:
        return read_labels(tree.folder / tables[0], tree, columns)
    if coco := [file for file in tree.files if file.suffix.lower() == ".json" and _has_boxes(tree.folder / file)]:
        return read_coco(coco, tree)
    if any(
        file.name.lower() in NAME_FILES or (file.suffix == ".txt" and "labels" in file.parts) for file in tree.files
    ):
        return read_yolo(tree)
    return read_masks(tree) if any(map(is_mask, tree.images)) else read_classes(tree)


def _has_boxes(path: Path) -> bool:
    with path.open("rb") as stream:
        return (
            bool(path.stat().st_size)
            and mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ).find(b'"annotations"') >= 0
        )
