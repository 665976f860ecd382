"""A report as DICOM: a structured report (TID 1500), and a segmentation where there is an outline."""

import io
from collections.abc import Iterator, Mapping
from importlib.metadata import PackageNotFoundError, version

import highdicom as hd
import numpy as np
from highdicom import sr
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from ..ct.findings import CtFindings, Label
from ..geometry import Outline, fill
from ..terms import bare
from ..ultrasound.findings import UltrasoundFindings
from .evidence import MAKER, UTF_8, Image, images_of, person, short, stamp, uid_for
from .report import UNITS, Fact, Report

SCHEME = "99TRISCOPE"
GALLBLADDER = Code("28231008", "SCT", "Gallbladder")
EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
STANDARD = {"Long axis": codes.SCT.LongAxis, "Short axis": codes.SCT.ShortAxis, "Area": codes.SCT.Area}


def as_dicom(report: Report) -> dict[str, Dataset]:
    """By a name for each file. The report comes first."""
    images, captures = images_of(report)
    found = None if report.case.is_rejected else report.case.result.findings
    objects = {"sr": _structured(report, images)}
    if isinstance(found, UltrasoundFindings) and found.outline:
        objects["seg"] = _segmentation(report, images[found.frame], found.outline)
    return objects | {f"image-{each.InstanceNumber}": each for each in captures}


def encoded(dataset: Dataset) -> bytes:
    stream = io.BytesIO()
    dataset.save_as(stream, enforce_file_format=True)
    return stream.getvalue()


def _code(meaning: str) -> Code:
    return STANDARD.get(meaning) or Code(bare(meaning).replace("'", "").upper()[:40], SCHEME, meaning[:64])


def _structured(report: Report, images: Mapping[int, Image]) -> Dataset:
    case, signed = report.case, report.case.signature
    facts = [*report.facts, *report.of_day]
    # Whatever changes the content changes the UID: a PACS keeps the first object that it got under one.
    identity = (case.case_id, report.patient, report.standing, facts, report.passages)

    def tracked(name: str) -> sr.TrackingIdentifier:
        return sr.TrackingIdentifier(uid=uid_for(case.case_id, name), identifier=name)

    measurements = [
        sr.Measurement(
            _code(fact.name + ", at least" * fact.at_least),
            fact.value,
            Code(fact.unit, "UCUM", UNITS[fact.unit] or "no units"),
        )
        for fact in facts
        if not isinstance(fact.value, str)
    ]
    groups: list[sr.MeasurementsAndQualitativeEvaluations | sr.PlanarROIMeasurementsAndQualitativeEvaluations] = [
        sr.MeasurementsAndQualitativeEvaluations(tracked(report.title), measurements=measurements)
    ]
    for number, (name, frame, points) in enumerate(_regions(report), 1):
        if image := images.get(frame):
            source = sr.SourceImageForRegion(
                image.dataset.SOPClassUID, image.dataset.SOPInstanceUID, [image.frame] if image.frame else None
            )
            region = sr.ImageRegion("POLYLINE", image.stored(np.array([*points, points[0]], float)), source)
            kind = GALLBLADDER if name == Label.GALLBLADDER else _code(name.replace("_", " ").capitalize())
            groups.append(
                sr.PlanarROIMeasurementsAndQualitativeEvaluations(
                    tracked(f"Region {number}"), region, finding_type=kind
                )
            )
    device = sr.DeviceObserverIdentifyingAttributes(
        uid_for(case.result.model), MAKER, model_name=case.result.model.name if case.result.model else None
    )
    content = sr.MeasurementReport(
        sr.ObservationContext(observer_device_context=sr.ObserverContext(codes.DCM.Device, device)),
        procedure_reported=_code(report.title),
        imaging_measurements=groups,
    )
    texts = [
        Fact("Conclusion", report.conclusion),
        Fact("Standing", report.standing),
        *facts,
        *(Fact(*each) for each in report.passages.items()),
    ]
    content[0].ContentSequence.append(section := sr.ContainerContentItem(EVALUATIONS, relationship_type="CONTAINS"))
    section.ContentSequence = sr.ContentSequence(
        [
            sr.TextContentItem(_code(fact.name), _text(fact.value), "CONTAINS")
            for fact in texts
            if isinstance(fact.value, str)
        ]
    )
    document = sr.ComprehensiveSR(
        list({each.dataset.SOPInstanceUID: each.dataset for each in images.values()}.values()),
        content[0],
        series_instance_uid=uid_for("reports", report.patient, case.scan_sha256),
        series_number=901,
        sop_instance_uid=uid_for("report", *identity),
        instance_number=case.version,
        manufacturer=MAKER,
        is_complete=bool(signed),
        is_final=report.is_final,
        is_verified=report.is_final,
        verifying_observer_name=person(signed.signer) if signed and report.is_final else None,
        verifying_organization=short(report.site) or MAKER if report.is_final else None,
        specific_character_set=UTF_8,
    )
    when = signed.signed_at if signed else case.saved_at
    for observer in document.get("VerifyingObserverSequence", ()):
        observer.VerificationDateTime = f"{when:%Y%m%d%H%M%S%z}"
    return stamp(document, when, f"{MAKER}: {report.title}" + " (not final)" * (not report.is_final))


def _text(text: str) -> str:
    return "\r\n".join("".join(each if each.isprintable() else " " for each in line) for line in text.splitlines())


def _regions(report: Report) -> Iterator[tuple[str, int, Outline]]:
    found = None if report.case.is_rejected else report.case.result.findings
    if isinstance(found, UltrasoundFindings) and found.outline:
        yield Label.GALLBLADDER, found.frame, found.outline
    for each in found.detections if isinstance(found, CtFindings) else ():
        if each.label.is_stone or each.label is Label.GALLBLADDER:
            x0, y0, x1, y1 = each.box
            yield each.label, each.slice, ((x0, y0), (x1, y0), (x1, y1), (x0, y1))


def _segmentation(report: Report, image: Image, outline: Outline) -> Dataset:
    case, source, model = report.case, image.dataset, report.case.result.model
    assert model is not None
    segment = hd.seg.SegmentDescription(
        1,
        "Gallbladder lumen",
        codes.SCT.AnatomicalStructure,
        GALLBLADDER,
        "SEMIAUTOMATIC" if case.result.corrected else "AUTOMATIC",
        hd.AlgorithmIdentificationSequence(short(model.name), codes.DCM.ArtificialIntelligence, model.sha256),
    )
    # An ultrasound frame has no place in the patient, whatever frame of reference its file names.
    source.pop("FrameOfReferenceUID", None)
    segmentation = hd.seg.Segmentation(
        [source],
        fill(outline, source.Columns, source.Rows),
        "BINARY",
        [segment],
        series_instance_uid=uid_for("outlines", report.patient, case.scan_sha256),
        series_number=902,
        sop_instance_uid=uid_for("outline", case.case_id, report.patient, report.is_final),
        instance_number=case.version,
        manufacturer=MAKER,
        manufacturer_model_name=MAKER,
        software_versions=_version(),
        device_serial_number="none",
        content_label="GALLBLADDER",
        specific_character_set=UTF_8,
    )
    segmentation.PatientOrientation = source.get("PatientOrientation") or []
    return stamp(segmentation, case.saved_at, f"{MAKER}: gallbladder lumen" + " (not final)" * (not report.is_final))


def _version() -> str:
    try:
        return version("triscope")
    except PackageNotFoundError:
        return "checkout"
