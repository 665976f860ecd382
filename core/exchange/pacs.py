"""The site's PACS, through DICOMweb: search, pull a study, send results back."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from urllib.parse import urlencode

import requests
from dicomweb_client import DICOMwebClient
from pydicom import Dataset

from ..errors import TriscopeError
from ..intake.dicom.header import MODALITIES, identity_of, text
from ..intake.files import File
from ..intake.limits import check_bytes
from ..intake.scan import Identity
from ..records.patients import searchable
from ..records.store import Store
from ..site import site_settings
from .dicom import as_dicom, encoded
from .report import Report

MOST_STUDIES, SECONDS = 100, 60
# Its log lines hold the query, and so the name that was searched for.
logging.getLogger("dicomweb_client").setLevel(logging.CRITICAL)


@dataclass(frozen=True)
class Study:
    uid: str
    identity: Identity
    day: str
    modalities: str
    description: str


def search(store: Store, name: str = "", patient_id: str = "", since: date | None = None) -> list[Study]:
    """Latest first."""
    words, patient_id = searchable(name).replace(",", " ").split(), patient_id.strip()
    exact = {"PatientName": "*".join(["", *name.replace(",", " ").split(), ""]), "PatientID": patient_id}
    # Debian's Orthanc decodes no percent sign in a query. So what would need one is asked again as a wildcard.
    loose = {key: re.sub(r"[^A-Za-z0-9._-]+", "*", value) for key, value in exact.items()}

    def is_meant(study: Study) -> bool:
        return all(word in searchable(study.identity.name) for word in words) and patient_id in (
            "",
            study.identity.patient_id,
        )

    def ask(filters: dict[str, str], limit: int) -> list[Study]:
        query = {key: value for key, value in filters.items() if value.strip("*")}
        query |= {"includefield": "StudyDescription", "limit": str(limit)} | (
            {"StudyDate": f"{since:%Y%m%d}-"} if since else {}
        )
        # dicomweb-client would encode the wildcard itself.
        answer = session.get(
            f"{url}/studies?{urlencode(query, safe='*')}", headers={"Accept": "application/dicom+json"}, timeout=SECONDS
        )
        answer.raise_for_status()
        return [_study(Dataset.from_json(each)) for each in (answer.json() if answer.content else ())]

    store.log("searched the PACS")
    with _connected() as (session, url):
        studies = ask(exact, MOST_STUDIES)
        if not studies and loose != exact:
            studies = list(filter(is_meant, ask(loose, 10 * MOST_STUDIES)))[:MOST_STUDIES]
    return sorted(studies, key=lambda study: study.day, reverse=True)


def pull(store: Store, study_uid: str) -> Iterator[File]:
    """The study's CT, ultrasound and photographic series, as they are stored there."""
    store.log("pulled a study from the PACS")
    number = size = 0
    with client() as pacs:
        for series in map(Dataset.from_json, pacs.search_for_series(study_uid)):
            if text(series, "Modality") in (*MODALITIES, "XC"):
                for dataset in pacs.iter_series(
                    study_uid, series.SeriesInstanceUID, media_types=(("application/dicom", "*"),)
                ):
                    file = File.holding(f"PACS/{(number := number + 1)}.dcm", encoded(dataset))
                    check_bytes(size := size + file.size, "The study has over")
                    yield file
    if not number:
        raise TriscopeError("That study has no CT, ultrasound or fundus series.")


def send(store: Store, case_id: str) -> int:
    """The number of objects. Only a signed result goes to the PACS."""
    report = Report.of(store, case_id)
    if not report.is_final:
        raise TriscopeError("Only the last version of a case is sent, once it is signed and not rejected.")
    objects = list(as_dicom(report).values())
    store.log("sent a report to the PACS", report.case.patient_id, case_id)
    with client() as pacs:
        answer = pacs.store_instances(objects)
    stored = len(answer.get("ReferencedSOPSequence") or ())
    if stored < len(objects):
        raise TriscopeError(f"The PACS took {stored} of {len(objects)} objects. Ask its administrator why.")
    return stored


def _study(answer: Dataset) -> Study:
    day, kinds = text(answer, "StudyDate"), answer.get("ModalitiesInStudy") or ""
    return Study(
        uid=text(answer, "StudyInstanceUID"),
        identity=identity_of(answer),
        day="-".join(filter(None, (day[:4], day[4:6], day[6:]))),
        modalities=kinds if isinstance(kinds, str) else ", ".join(kinds),
        description=text(answer, "StudyDescription"),
    )


@contextmanager
def client() -> Iterator[DICOMwebClient]:
    with _connected() as (session, url):
        made = DICOMwebClient(url, session=session, timeout=SECONDS)
        made.set_http_retry_params(retry=False)
        yield made


@contextmanager
def _connected() -> Iterator[tuple[requests.Session, str]]:
    """An error names no address with a query in it."""
    pacs = site_settings().pacs
    if pacs is None:
        raise TriscopeError("No PACS is set up. Give its DICOMweb address in site.toml.")
    with requests.Session() as session:
        session.auth = (pacs.user, pacs.password) if pacs.user else None
        session.headers.update({"Authorization": f"Bearer {pacs.token}"} if pacs.token else {})
        try:
            yield session, pacs.url.rstrip("/")
        except requests.HTTPError as error:
            status = error.response.status_code if error.response is not None else 0
            hint = (
                "Check the user and password in site.toml."
                if status in (401, 403)
                else "Check its address in site.toml."
            )
            raise TriscopeError(f"The PACS answered with HTTP status {status}. {hint}") from None
        except (requests.RequestException, ValueError, KeyError, OSError):
            raise TriscopeError(f"{pacs.url} cannot be reached, or does not speak DICOMweb.") from None
