"""Files for tests, made in memory."""

import io
import zipfile

import gdcm
import numpy as np
import pydicom
from PIL import Image
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.encaps import encapsulate

from core.intake.files import File
from core.intake.gather import Gatherer, read_one

CLASSES = {"CT": uid.CTImageStorage, "US": uid.UltrasoundImageStorage, "MR": uid.MRImageStorage}
LOSSLESS = (
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.RLELossless,
    uid.JPEGLosslessSV1,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
)


def item(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset


def image(pixels, modality="OT", photometric=None, bits=None, **attributes):
    dataset = item(
        SOPClassUID=CLASSES.get(modality, uid.SecondaryCaptureImageStorage),
        Modality=modality,
        PatientID="P1",
        StudyInstanceUID="1.2.3",
        SeriesInstanceUID="1.2.3.4",
    )
    dataset.file_meta = FileMetaDataset()
    photometric = photometric or ("RGB" if pixels.shape[-1] == 3 else "MONOCHROME2")
    dataset.set_pixel_data(np.ascontiguousarray(pixels), photometric, bits or pixels.itemsize * 8)
    dataset.update(attributes)
    return dataset


def ct_slice(hu, z_mm, **attributes):
    defaults = {
        "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
        "ImagePositionPatient": [0, 0, round(z_mm, 4)],
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "PixelSpacing": [0.8, 0.7],
        "RescaleSlope": 1,
        "RescaleIntercept": 0,
    }
    return image(hu.astype(np.int16), "CT", **(defaults | attributes))


def volume(count=5, rows=40, columns=48):
    """Hounsfield units in which every flip, turn and change of order shows."""
    return np.random.default_rng(0).integers(-1000, 1000, (count, rows, columns)).astype(np.int16)


def tissue_region(x_cm, y_cm, right, bottom, **attributes):
    defaults = {
        "RegionSpatialFormat": 1,
        "RegionDataType": 1,
        "PhysicalUnitsXDirection": 3,
        "PhysicalUnitsYDirection": 3,
    }
    sizes = {
        "PhysicalDeltaX": x_cm,
        "PhysicalDeltaY": y_cm,
        "RegionLocationMaxX1": right,
        "RegionLocationMaxY1": bottom,
    }
    return item(**(defaults | sizes | attributes))


def encoded(dataset, syntax=None, *, preamble=True, scratch=None):
    """The data set as a file. JPEG lossless is made by GDCM, which needs a folder to work in."""
    if syntax == uid.JPEGLosslessSV1:
        return _by_gdcm(encoded(dataset), scratch)
    if syntax == uid.JPEGBaseline8Bit:
        dataset.PixelData = encapsulate([picture(dataset.pixel_array, "JPEG", quality=97)])
        dataset["PixelData"].VR = "OB"
    elif syntax and syntax.is_compressed:
        dataset.compress(syntax)
    elif syntax == uid.ExplicitVRBigEndian:
        dataset.PixelData = dataset.pixel_array.byteswap().tobytes()
    syntax = dataset.file_meta.TransferSyntaxUID = syntax or dataset.file_meta.TransferSyntaxUID
    stream = io.BytesIO()
    encoding = {"implicit_vr": syntax.is_implicit_VR, "little_endian": syntax.is_little_endian}
    if syntax == uid.ExplicitVRBigEndian or not preamble:
        dataset.preamble = bytes(128) if preamble else None
        if not preamble:
            del dataset.file_meta
        pydicom.dcmwrite(stream, dataset, force_encoding=True, **encoding)
    else:
        pydicom.dcmwrite(stream, dataset, enforce_file_format=True, **encoding)
    return stream.getvalue()


def _by_gdcm(content, scratch):
    (scratch / "plain.dcm").write_bytes(content)
    reader, change, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
    reader.SetFileName(str(scratch / "plain.dcm"))
    assert reader.Read()
    change.SetTransferSyntax(gdcm.TransferSyntax(gdcm.TransferSyntax.JPEGLosslessProcess14_1))
    change.SetInput(reader.GetImage())
    assert change.Change()
    writer.SetFileName(str(scratch / "lossless.dcm"))
    writer.SetFile(reader.GetFile())
    writer.SetImage(change.GetOutput())
    assert writer.Write()
    return (scratch / "lossless.dcm").read_bytes()


def picture(pixels, form="PNG", **options):
    stream = io.BytesIO()
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(stream, form, **options)
    return stream.getvalue()


def zipped(contents):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return stream.getvalue()


def files(*contents):
    """Bytes or data sets as files named f0, f1, ..."""
    return [
        File.holding(f"f{n}", each if isinstance(each, bytes) else encoded(each)) for n, each in enumerate(contents)
    ]


def scan_of(*contents):
    return read_one(files(*contents))


def found_in(*contents):
    return list(Gatherer().files(files(*contents)))


def frames_of(scan):
    return np.stack([scan.frame(index) for index in range(scan.frames.count)])
