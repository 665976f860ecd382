import errno
import os
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from core.analysis import analyze
from core.assessment import Request
from core.edits import Edits
from core.errors import TriscopeError
from core.fundus.visit import Examination
from core.intake.files import File
from core.intake.gather import read_one
from core.intake.scan import Identity
from core.records.cases import current
from core.records.patients import Patient
from core.records.store import OtherPatientError, Store
from core.records.tables import Base
from core.simulation.phantoms import sector
from tests.makers import frames_of, image, scan_of

P1 = Patient(patient_id="P1")


@pytest.fixture
def examined(library):
    return lambda **attributes: analyze(scan_of(image(sector(), "US", **attributes)), Request(), library)


def originals(home):
    return [path for path in (home / "originals").rglob("*") if path.is_file()]


def test_saving_again_stores_nothing_even_from_many_threads(store, examined, home):
    analysis = examined()
    with ThreadPoolExecutor(6) as threads:
        cases = list(threads.map(lambda _: Store(home).save(analysis, P1), range(6)))
    assert [cases[0]] * 6 == cases
    assert store.history("P1") == cases[:1]
    assert [path.name for path in originals(home)] == [analysis.scan.sha256]


def test_a_correction_is_kept_beside_the_models_answer_and_shares_the_original(store, examined, home):
    analysis = examined()
    store.save(analysis, P1)
    store.save(analysis, P1, edits=Edits(outline={"frame": 0, "points": []}))
    first, second = Store(home).history("P1")
    assert (second.result.status, second.model_result) == ("not_assessed", first.result)
    assert len(originals(home)) == 1


def test_the_last_version_counts_even_when_it_goes_back_to_the_first(store, examined):
    analysis = examined()
    for view in ("transverse", "longitudinal", "transverse", "transverse"):
        store.save(analysis, P1, request=Request(view=view))
    assert [case.version for case in store.history("P1")] == [1, 2, 3]
    assert [(case.version, case.result.findings.view) for case in current(store.history("P1"))] == [(3, "transverse")]


def test_a_days_last_examination_counts(store, examined):
    day = store.save(examined(), P1).taken_on
    for signs in (["symptoms"], ["pregnancy"]):
        store.record("P1", day, Examination(signs=signs))
    assert store.recorded(Examination, "P1", day).signs == ("pregnancy",)
    assert store.recorded(Examination, "P1", date(2000, 1, 1)) == Examination()


def test_history_is_in_the_order_of_the_scans(store, examined):
    for day in ("20240301", "20200101", "20220615"):
        store.save(examined(StudyDate=day), P1)
    assert [case.taken_on.year for case in store.history("P1")] == [2020, 2022, 2024]


def test_a_series_opens_again_from_its_originals(store, library, series_folder):
    scan = read_one([File.at(path) for path in series_folder.iterdir()])
    case = store.save(analyze(scan, Request(), library), Patient.of(scan.identity))
    np.testing.assert_array_equal(frames_of(store.scan(case.case_id)), frames_of(scan))


@pytest.mark.parametrize(
    ("patient", "message"),
    [
        (Patient(patient_id="P2"), "patient ID P1, not P2"),
        (Patient(patient_id="P1", birth_date=date(1971, 1, 1)), "born on 1970-01-01"),
        (Patient(patient_id="P1", name="Example, Other"), "is named"),
    ],
)
def test_another_patients_scan_needs_confirmation(store, examined, home, patient, message):
    analysis = examined(PatientName="Example^One", PatientBirthDate="19700101")
    with pytest.raises(OtherPatientError, match=message):
        store.save(analysis, patient)
    assert (store.search(), originals(home)) == ([], [])
    assert store.save(analysis, patient, confirmed=True).patient_id == patient.patient_id


def test_the_same_name_in_another_order_or_case_is_no_mismatch():
    assert Patient(patient_id="P1", name="Zoë Müller").mismatch(Identity("P1", "MULLER, ZOE ANNE")) is None


def test_search_takes_words_as_text(store, examined):
    analysis = examined(PatientID="")
    names = {"A1": "Müller, Zoë", "A10": "100% _'; DROP TABLE patients", "B2": "Иванов"}
    for patient_id, name in names.items():
        store.save(analysis, Patient(patient_id=patient_id, name=name))
    searches = {"zoe MULLER": ["A1"], "%": ["A10"], "_": ["A10"], "ИВАН": ["B2"], "A1": ["A1", "A10"], "x": []}
    assert {words: [each.patient_id for each in store.search(words)] for words in searches} == searches


def test_a_full_disk_gives_a_message_and_no_half_case(store, examined, home, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(TriscopeError, match="No space left on device"):
        store.save(examined(), P1)
    assert (store.search(), originals(home)) == ([], [])


def test_a_file_that_changes_after_it_was_analysed_is_not_saved(store, examined, library, tmp_path):
    path = tmp_path / "scan"
    path.write_bytes(examined().scan.files[0].read())
    analysis = analyze(read_one([File.at(path)]), Request(), library)
    path.write_bytes(examined(StudyDate="20200101").scan.files[0].read())
    with pytest.raises(TriscopeError, match="changed"):
        store.save(analysis, P1)
    assert store.search() == []


def test_a_damaged_original_is_noticed_and_saving_again_mends_it(store, examined, home):
    analysis = examined()
    case = store.save(analysis, P1)
    originals(home)[0].write_bytes(b"damaged")
    with pytest.raises(TriscopeError, match="missing or damaged"):
        store.scan(case.case_id)
    store.save(analysis, P1)
    assert store.scan(case.case_id).sha256 == analysis.scan.sha256


def test_the_migrations_make_the_tables_that_the_code_expects(store):
    with store.database.session() as session:
        assert compare_metadata(MigrationContext.configure(session.connection()), Base.metadata) == []


def test_a_newer_store_is_refused_untouched(store, home):
    with store.database.session(writes=True) as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    before = {path: path.read_bytes() for path in home.iterdir()}
    with pytest.raises(TriscopeError, match="newer Triscope"):
        Store(home)
    assert {path: path.read_bytes() for path in home.iterdir()} == before
