"""CT files to series: which belong together, in what order, and which way up."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ...errors import RefusedError
from ...terms import Modality
from ..files import refusing
from ..limits import check_pixels
from ..scan import Frames, Scan, SetAside
from ..volumes import gaps, hounsfield, new_volume
from .header import Header, Section, sections, text
from .pixels import as_picture, check_size, stored_frames

PROJECTIONS = {"MIP", "MINIP", "MAXIMUM", "MINIMUM", "VRT", "VOLUME_RENDER"}
REFORMATS = {"REFORMATTED", "MPR"}
CAPTURES = {"SCREEN SAVE", "SCREENSAVE", "DOSE_INFO", "DOSE INFO", "DOSE_REPORT"}
SAME_PLACE_MM = 0.01


@dataclass(frozen=True)
class Series:
    """Sections of one patient and one acquisition, not yet ordered or decoded."""

    sections: list[Section]

    @property
    def headers(self) -> list[Header]:
        return list(dict.fromkeys(section.header for section in self.sections))

    @property
    def folder(self) -> str:
        folders = {header.file.folder for header in self.headers}
        mixed = len(set(map(os.path.isabs, folders))) > 1
        return os.path.commonpath(list(map(os.path.abspath, folders) if mixed else folders))


def group(headers: Sequence[Header]) -> tuple[list[Series], list[tuple[Header, str]]]:
    """The axial series among CT files, and the files that are left over, each with its reason."""
    left_over: list[tuple[Header, str]] = []
    by_series: dict[object, list[Section]] = defaultdict(list)
    for header in headers:
        try:
            with refusing("DICOM file"):
                check_size(header, header.frame_count)
                found = sections(header)
        except RefusedError as error:
            left_over.append((header, str(error)))
            continue
        if reason := _why_not_axial(header, found[0]):
            left_over.append((header, reason))
        else:
            by_series[header.patient, header.study, header.series or header.file.folder].extend(found)

    originals = {each[0].header.study for each in by_series.values() if _is_original(each)}
    series: list[Series] = []
    for members in by_series.values():
        if members[0].header.study in originals and not _is_original(members):
            reason = "A reformat or a captured screen, beside the original axial series."
            left_over += [(header, reason) for header in Series(members).headers]
        else:
            series += _acquisitions(_without_odd_ones(members, left_over))
    return series, left_over


def read_series(series: Series, source: str, set_aside: Sequence[SetAside]) -> Scan:
    ordered, notes = in_order(series.sections)
    first = ordered[0]
    assert first.header.size is not None
    check_pixels(*first.header.size, len(ordered), 2)
    in_hu = all(section.rescale for section in ordered)
    places: dict[Header, list[tuple[int, Section]]] = defaultdict(list)
    for index, section in enumerate(ordered):
        places[section.header].append((index, section))
    shape = np.broadcast_to(0, first.header.size[::-1])
    volume = new_volume((len(ordered), *(first.plane.upright(shape) if first.plane else shape).shape), np.int16)

    def decode(header: Header) -> None:
        try:
            with refusing("DICOM file"):
                stored = stored_frames(header)
                picture = None if in_hu else as_picture(header, stored)
                for index, section in places[header]:
                    if picture:
                        pixels = Scan(Frames.of(picture[0]), levels=picture[1]).frame(section.frame)
                        pixels = pixels if pixels.ndim == 2 else pixels.mean(axis=2)
                    else:
                        pixels = hounsfield(stored[section.frame], *(section.rescale or (1, 0)))
                    volume[index] = section.plane.upright(pixels) if section.plane else pixels
        except RefusedError as error:
            # A series with a slice missing could read as free of stones.
            raise RefusedError(f"{header.file.base_name}: {error}" if len(places) > 1 else str(error)) from error

    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as workers:
        list(workers.map(decode, places))

    positions = tuple(section.position_mm for section in ordered if section.position_mm is not None)
    for index in gaps(positions):
        notes.append(
            f"Slices are missing: there is a gap of {positions[index + 1] - positions[index]:.1f} mm "
            f"between slices {index + 1} and {index + 2}."
        )
    return Scan(
        Frames.of(volume),
        source,
        tuple(header.file for header in places),
        modality=Modality.CT,
        hounsfield=in_hu,
        spacing=first.plane.upright_spacing(first.spacing) if first.plane and first.spacing else first.spacing,
        positions_mm=positions if len(positions) == len(ordered) else None,
        identity=first.header.identity,
        taken_on=first.header.taken_on,
        notes=tuple(notes),
        set_aside=tuple(set_aside),
    )


def _why_not_axial(header: Header, first: Section) -> str | None:
    if "LOCALIZER" in header.image_type:
        return "A scout view, not an axial slice."
    if header.image_type & CAPTURES or "dose rep" in text(header.dataset, "SeriesDescription").lower():
        return "A dose sheet or a captured screen, not an axial slice."
    if header.image_type & PROJECTIONS:
        return "A projection, not an axial slice."
    return "A coronal, sagittal or oblique view, not an axial slice." if first.plane and not first.plane.axial else None


def _is_original(members: list[Section]) -> bool:
    return any(each.plane and not each.header.image_type & REFORMATS for each in members)


def _without_odd_ones(members: list[Section], left_over: list[tuple[Header, str]]) -> list[Section]:
    def form(section: Section) -> object:
        spacing = section.spacing and tuple(round(size, 3) for size in section.spacing)
        return section.header.size, spacing, section.position_mm is None

    usual = Counter(map(form, members)).most_common(1)[0][0]
    fitting = {section.header for section in members if form(section) == usual}
    first_copies: dict[object, Header] = {}
    kept = []
    for section in members:
        header, instance = section.header, text(section.header.dataset, "SOPInstanceUID")
        # Careless anonymisers give every slice one UID, so the place must be the same too.
        key = instance or header, section.position_mm, section.frame, text(header.dataset, "InstanceNumber")
        if header not in fitting:
            reason = "Its size or scale differs from the rest of its series."
        elif first_copies.setdefault(key, header) is not header:
            reason = "A second copy of a slice."
        else:
            kept.append(section)
            continue
        if section.frame == 0:
            left_over.append((header, reason))
    return kept


def _repeats_a_place(members: Sequence[Section]) -> bool:
    positions = sorted(each.position_mm for each in members if each.position_mm is not None)
    return any(second - first < SAME_PLACE_MM for first, second in pairwise(positions))


def _acquisitions(members: list[Section]) -> list[Series]:
    """One series can hold several contrast phases of the same slices. Each phase is read as its own series."""
    if not _repeats_a_place(members) or any(each.header.frame_count > 1 for each in members):
        return [Series(members)]
    by_acquisition = defaultdict(list)
    for section in members:
        by_acquisition[section.acquisition].append(section)
    return [Series(each) for each in by_acquisition.values()]


def in_order(members: list[Section]) -> tuple[list[Section], list[str]]:
    if _repeats_a_place(members):
        raise RefusedError("The series has different images at the same position. Export one phase at a time.")
    if len({each.spacing and round(each.spacing.x_mm, 3) for each in members}) > 1:
        raise RefusedError("The frames of the file have different scales.")
    if all(each.position_mm is not None for each in members):
        return sorted(members, key=lambda each: each.position_mm or 0), []
    if len(members) == 1:
        return members, []
    numbered = {(text(each.header.dataset, "InstanceNumber").zfill(12), each.frame): each for each in members}
    if len(numbered) < len(members):
        raise RefusedError("The slices have neither positions nor distinct numbers, so their order is unknown.")
    note = "The slices have no positions. They are in the order of their numbers, which may start at the head."
    return [numbered[key] for key in sorted(numbered)], [note]
