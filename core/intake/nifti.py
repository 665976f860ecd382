"""NIfTI volumes. They say where the patient's front is, and nothing of the modality or the patient."""

import gzip
import io
from typing import IO, cast

import nibabel
import numpy as np
from nibabel.arrayproxy import ArrayProxy

from ..errors import RefusedError
from ..geometry import Spacing
from .files import File, refusing
from .kinds import is_gzip
from .limits import check_pixels
from .pictures import used_levels
from .scan import Frames, Scan
from .volumes import hounsfield, new_volume

MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}
# Fat is below this. Values that never are have been windowed or rescaled, and are no Hounsfield units.
FAT_HU = -50
MAX_HEADER_BYTES = 16 * 1024**2


def read_nifti(file: File) -> Scan:
    with refusing("NIfTI file"), file.open() as raw:
        stream = cast(IO[bytes], gzip.GzipFile(fileobj=raw)) if is_gzip(file.read(2)) else raw
        form = nibabel.Nifti2Image if stream.read(7)[4:] == b"n+2" else nibabel.Nifti1Image
        stream.seek(0)
        header = form.header_class(stream.read(form.header_class.sizeof_hdr))
        shape = header.get_data_shape()
        if len(shape) < 3 or any(extra != 1 for extra in shape[3:]) or header.get_data_dtype().kind not in "iuf":
            raise RefusedError("The NIfTI file is not one 3D volume of grey values.")
        if not (header["sform_code"] or header["qform_code"]):
            raise RefusedError("The NIfTI file has no orientation, so left and right cannot be told apart.")
        if header.get_data_offset() > MAX_HEADER_BYTES:
            raise RefusedError("The NIfTI file is damaged (its pixels start too far in).")
        affine = header.get_best_affine()
        orientation = nibabel.orientations.io_orientation(affine)
        order = np.argsort(orientation[:, 0])
        width, height, count = (int(shape[axis]) for axis in order)
        check_pixels(width, height, count, max(2, header.get_data_dtype().itemsize))

        stream.seek(0)
        stored = cast(ArrayProxy, form.from_stream(cast(io.IOBase, stream)).dataobj)
        # From right-anterior-superior to rows that run front to back, and columns that run right to left.
        slices = nibabel.orientations.apply_orientation(stored.get_unscaled().reshape(shape[:3]), orientation)
        slices = slices[::-1, ::-1].T
        # Reading to the end makes gzip compare its checksum.
        stream.read(MAX_HEADER_BYTES)
        # Prepared sets often hold a window from 0 to 1.
        gain = 255 if slices.dtype.kind == "f" and stored.slope == 1 and np.nanmax(slices) <= 1 else 1
        volume = new_volume(slices.shape, np.int16)
        for index, values in enumerate(slices):
            volume[index] = hounsfield(np.nan_to_num(values), stored.slope * gain, stored.inter)
        sizes_mm = nibabel.affines.voxel_sizes(affine)[order] * MM_PER_UNIT.get(header.get_xyzt_units()[0], 1.0)
    x_mm, y_mm, z_mm = (round(float(size), 6) for size in sizes_mm)
    return Scan(
        Frames.of(volume),
        file.name,
        (file,),
        hounsfield=bool(volume.min() < FAT_HU and gain == 1),
        levels=used_levels(volume),
        spacing=Spacing(x_mm, y_mm),
        positions_mm=tuple(index * z_mm for index in range(count)),
    )
