"""A DICOM file that stands alone: a photograph, an ultrasound frame or a cine loop."""

import math

from pydicom.dataset import Dataset

from ...geometry import Spacing
from ...terms import Modality
from ..files import refusing
from ..scan import Frames, Scan
from .header import Header, numbers
from .pixels import as_picture, stored_frames

TWO_DIMENSIONAL, TISSUE, CENTIMETRES = 1, 1, 3


def read_image(header: Header) -> Scan:
    with refusing("DICOM file"):
        frames, levels = as_picture(header, stored_frames(header))
        spacing, notes = tissue_spacing(header.dataset) if header.modality is Modality.ULTRASOUND else (None, ())
        frame_time_ms = numbers(header.dataset, "FrameTime")
        return Scan(
            Frames.of(frames),
            header.file.name,
            (header.file,),
            modality=header.modality,
            levels=levels,
            spacing=spacing,
            frames_per_second=1000 / frame_time_ms[0] if frame_time_ms and frame_time_ms[0] > 0 else None,
            identity=header.identity,
            taken_on=header.taken_on,
            eye=header.eye,
            notes=notes,
        )


def tissue_spacing(dataset: Dataset) -> tuple[Spacing | None, tuple[str, ...]]:
    """The scale of the 2D tissue regions (PS3.3 C.8.5.5), or why it cannot be trusted."""
    spacings = []
    for region in dataset.get("SequenceOfUltrasoundRegions") or []:
        kind = region.get("RegionSpatialFormat"), region.get("RegionDataType")
        units = region.get("PhysicalUnitsXDirection"), region.get("PhysicalUnitsYDirection")
        x_cm, y_cm = numbers(region, "PhysicalDeltaX"), numbers(region, "PhysicalDeltaY")
        if (
            kind != (TWO_DIMENSIONAL, TISSUE)
            or units != (CENTIMETRES,) * 2
            or not (x_cm and y_cm and x_cm[0] * y_cm[0])
        ):
            continue
        # Scanners often overhang by one pixel. More means that the image was resized or cropped afterwards.
        if (region.get("RegionLocationMaxX1") or 0) > dataset.Columns or (
            region.get("RegionLocationMaxY1") or 0
        ) > dataset.Rows:
            return None, ("The file's scale is not used: its calibrated region is larger than its image.",)
        spacings.append(Spacing(abs(x_cm[0]) * 10, abs(y_cm[0]) * 10))
    if any(not math.isclose(a, b, rel_tol=0.005) for each in spacings for a, b in zip(each, spacings[0], strict=True)):
        return None, ("The file's scale is not used: its regions have different scales.",)
    return (spacings[0] if spacings else None), ()
