"""A heap of DICOM files, sorted into CT series, lone images, strays and refusals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from ...errors import RefusedError
from ...terms import Modality
from ..files import File
from ..scan import NOT_SUPPORTED, Scan
from .header import KINDS_OF_IMAGE, UNSPECIFIC, Header, read_header
from .images import read_image
from .series import Series, group

# Derived objects with pixels, which belong to a study and are no picture of the patient.
DERIVED = ("SEG", "RTDOSE", "DOC")


@dataclass
class Sorting:
    series: list[Series] = field(default_factory=list)
    images: dict[File, Callable[[], Scan]] = field(default_factory=dict)
    strays: list[tuple[File, str, object]] = field(default_factory=list)
    refused: dict[File, str] = field(default_factory=dict)


def sort_files(files: Sequence[File]) -> Sorting:
    sorting = Sorting()
    headers: list[Header] = []
    for file in files:
        try:
            headers.append(read_header(file))
        except RefusedError as error:
            sorting.refused[file] = str(error)

    sorting.series, left_over = group([each for each in headers if each.modality is Modality.CT and each.size])
    sorting.strays = [(header.file, reason, header.patient) for header, reason in left_over]
    ct_studies = {series.sections[0].header.study for series in sorting.series} - {""}
    for header in headers:
        if header.size is None or header.code in DERIVED:
            sorting.strays.append((header.file, "A DICOM directory, report or other object, not an image.", None))
        elif header.code in UNSPECIFIC and header.study in ct_studies:
            sorting.strays.append((header.file, "A dose sheet or a captured screen of a CT study.", header.patient))
        elif header.modality is None and header.code not in UNSPECIFIC:
            kind = KINDS_OF_IMAGE.get(header.code, f"of modality {header.code[:16]}")
            sorting.refused[header.file] = f"{NOT_SUPPORTED} Its header says that it is {kind}."
        elif header.modality is not Modality.CT:
            sorting.images[header.file] = partial(read_image, header)
    return sorting
