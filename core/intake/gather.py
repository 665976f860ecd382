"""Files, folders and zips to the scans that they hold. Only headers are read until a scan is asked for."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from ..errors import RefusedError
from .archives import members
from .files import File, refusing
from .kinds import Kind, kind_of
from .limits import check_bytes
from .pictures import read_picture, read_stack
from .scan import Scan, SetAside

if TYPE_CHECKING:
    from .dicom.series import Series

# What operating systems leave in folders and archives, and nobody meant to send.
LITTER = re.compile(r"(^|[/\\])(\.DS_Store|\._[^/\\]*|Thumbs\.db|desktop\.ini)$", re.IGNORECASE)
NOT_AN_IMAGE = "This is not a DICOM, NIfTI, JPEG, PNG, TIFF, BMP, WebP, HEIC or zip file."


@dataclass(frozen=True)
class Found:
    """One case to be. `read` gives its scan, or raises `RefusedError`."""

    source: str
    read: Callable[[], Scan]

    @classmethod
    def refused(cls, source: str, reason: str) -> "Found":
        def refuse() -> NoReturn:
            raise RefusedError(reason)

        return cls(source, refuse)


@dataclass(frozen=True)
class Gatherer:
    stack: bool = False
    """Take the pictures of each folder as the slices of one series."""
    stands_alone: Callable[[File], bool] = lambda _: True
    """Whether a picture that lies beside a CT series is a case of its own, and not a preview or a logo."""

    def paths(self, paths: Iterable[Path]) -> Iterator[Found]:
        """In the order given. Files named one by one are taken together, since they may be one series."""
        loose = {path: File.at(path) if path.is_file() else None for path in paths}
        found = self._sorted([file for file in loose.values() if file], None, in_zip=False)
        for path, file in loose.items():
            if file:
                yield from found.get(file, ())
            elif path.is_dir():
                yield from self._folder(path)
            else:
                yield Found.refused(
                    str(path), "It is not a regular file." if path.exists() else "There is no such file."
                )

    def files(self, files: Sequence[File], container: str | None = None, *, in_zip: bool = False) -> Iterator[Found]:
        """`container` names the folder or zip in which the files were found."""
        if container is not None:
            files = sorted((file for file in files if not LITTER.search(file.name)), key=_natural_order)
            if not files:
                yield Found.refused(container, "There are no files in it.")
        found = self._sorted(files, container, in_zip=in_zip)
        for file in files:
            yield from found.get(file, ())

    def _sorted(self, files: Sequence[File], container: str | None, *, in_zip: bool) -> dict[File, Iterable[Found]]:
        """The cases, each under its first file."""
        pile = _Pile(container, in_zip)
        for file in files:
            pile.add(file)
        pile.sort_dicom()
        if self.stack:
            pile.stack_pictures()
        pile.set_strays_aside(self.stands_alone)
        cases = {file: [found] for file, found in pile.found().items()}
        return {**cases, **{archive: self._archive(archive) for archive in pile.archives}}

    def _archive(self, archive: File) -> Iterator[Found]:
        try:
            inside = members(archive)
        except RefusedError as error:
            yield Found.refused(archive.name, str(error))
        else:
            yield from self.files(inside, archive.name, in_zip=True)

    def _folder(self, folder: Path) -> Iterator[Found]:
        closed: list[OSError] = []
        paths = [Path(root, name) for root, _, names in os.walk(folder, onerror=closed.append) for name in names]
        for error in closed:
            yield Found.refused(str(error.filename), f"The folder cannot be opened: {error.strerror}.")
        yield from self.files([File.at(path) for path in paths if path.is_file()], str(folder))


def read_one(files: Sequence[File], *, stack: bool = False) -> Scan:
    """The scan that these files make up, such as those kept with a saved case. A stack keeps the order given."""
    if stack:
        return read_stack(files, files[0].folder)
    found = list(Gatherer().files(files))
    if len(found) != 1:
        raise RefusedError(f"The files hold {len(found)} scans, not one.")
    return found[0].read()


@dataclass
class _Group:
    """Files that make one scan together, and the strays that it lists."""

    files: list[File]
    folder: str
    read: Callable[[str, list[SetAside]], Scan]
    patient: object = None
    set_aside: list[SetAside] = field(default_factory=list)


@dataclass
class _Pile:
    """The files of one folder, zip or upload, as they are sorted."""

    container: str | None
    in_zip: bool
    pictures: list[File] = field(default_factory=list)
    dicom: list[File] = field(default_factory=list)
    archives: list[File] = field(default_factory=list)
    groups: list[_Group] = field(default_factory=list)
    lone: dict[File, Found] = field(default_factory=dict)
    strays: list[tuple[File, str, object]] = field(default_factory=list)
    """Files that are no scan, each with the reason and the patient, if it names one."""

    def add(self, file: File) -> None:
        try:
            check_bytes(file.size, "The file has")
            with refusing("file"):
                kind = kind_of(file)
        except RefusedError as error:
            self._refuse(file, str(error))
            return
        if kind is Kind.PICTURE:
            self.pictures.append(file)
        elif kind is Kind.DICOM:
            self.dicom.append(file)
        elif kind is Kind.NIFTI:
            from .nifti import read_nifti

            self.lone[file] = Found(file.name, partial(read_nifti, file))
        elif kind is Kind.ZIP and not self.in_zip:
            self.archives.append(file)
        elif kind is Kind.ZIP:
            self.strays.append((file, "An archive inside an archive is not opened. Unpack it first.", None))
        else:
            self.strays.append((file, NOT_AN_IMAGE if file.size else "The file is empty.", None))

    def sort_dicom(self) -> None:
        if not self.dicom:
            return
        # pydicom takes a third of a second to import.
        from .dicom.sorting import sort_files

        sorting = sort_files(self.dicom)
        self.groups += map(_group_of, sorting.series)
        self.strays += sorting.strays
        self.lone |= {file: Found(file.name, read) for file, read in sorting.images.items()}
        for file, reason in sorting.refused.items():
            self._refuse(file, reason)

    def stack_pictures(self) -> None:
        by_folder = defaultdict(list)
        for file in sorted(self.pictures, key=_natural_order):
            by_folder[file.folder].append(file)
        self.groups += [_Group(files, folder, partial(read_stack, files)) for folder, files in by_folder.items()]
        self.pictures = []

    def set_strays_aside(self, stands_alone: Callable[[File], bool]) -> None:
        """A series lists the strays around it. With no series to list it, a stray is refused."""
        series = [group for group in self.groups if len(group.files) > 1 or self.container is not None]
        folders = {group.folder for group in series}
        on_disc = any(file.base_name.upper() == "DICOMDIR" for file in self.dicom)
        for file in self.pictures:
            beside = series and self.container is not None and (self.in_zip or on_disc or file.folder in folders)
            if beside and not stands_alone(file):
                self.strays.append((file, "A picture that came with the series.", None))
            else:
                self.lone[file] = Found(file.name, partial(read_picture, file))
        # Among lone images, a file that cannot be read was probably meant as one.
        elsewhere = set() if on_disc else {file.folder for file in self.lone} - folders
        for file, reason, patient in self.strays:
            hosts = [group for group in series if patient in (None, group.patient)]
            if hosts and (patient or file.folder not in elsewhere):
                nearest = max(hosts, key=lambda group: group.folder == file.folder)
                nearest.set_aside.append(SetAside(file.name, reason))
            elif not (self.lone and file.base_name.upper() == "DICOMDIR"):
                self._refuse(file, reason)

    def found(self) -> dict[File, Found]:
        by_first_file = dict(self.lone)
        for group in self.groups:
            source = group.files[0].name
            if len(group.files) > 1:
                unnamed = os.curdir if group.files[0].path else f"{source} and {len(group.files) - 1} more"
                source = self.container if self.in_zip and self.container else group.folder or unnamed
            by_first_file[group.files[0]] = Found(source, partial(group.read, source, group.set_aside))
        return by_first_file

    def _refuse(self, file: File, reason: str) -> None:
        self.lone[file] = Found.refused(file.name, reason)


def _group_of(series: "Series") -> _Group:
    from .dicom.series import read_series

    headers = series.headers
    return _Group([each.file for each in headers], series.folder, partial(read_series, series), headers[0].patient)


def _natural_order(file: File) -> list[tuple[str, int]]:
    """slice2 before slice10."""
    return [
        (letters, int(digits or -1)) for letters, digits in re.findall(r"([^0-9]*)([0-9]{0,18})", file.name.casefold())
    ]
