from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date

import pytest
from sqlalchemy import text

from core.analysis import analyze
from core.assessment import Request
from core.errors import ConflictError, TriscopeError
from core.evaluation.results import Results
from core.evaluation.run import evaluate
from core.evaluation.sources.signed import signed_cases
from core.intake.files import File
from core.jobs import inbox
from core.records import housekeeping, worklist
from core.records.audit import trail
from core.records.backup import verify
from core.records.cases import UNFILED, current
from core.records.follow_up import FollowUp, Referral, follow_up_of, plan, suggested
from core.records.patients import Patient
from core.records.signing import add_reading, sign
from core.records.store import OtherPatientError
from core.records.urgency import Urgency, urgency_of
from core.simulation.phantoms import sector
from core.terms import Modality
from core.ultrasound.examination import Checklist
from tests.clinic import AWKWARD, amend, save_frame
from tests.makers import encoded, image, scan_of

NO_OUTLINE = {"frame": 0, "points": []}


@pytest.fixture
def eye(store, library, real):
    analysis = analyze(scan_of(real["fundus"].read_bytes()), Request(eye="left"), library)
    return store.save(analysis, Patient(patient_id="E1"), taken_on=date(2026, 1, 1))


def test_a_signed_case_never_changes_and_an_amendment_is_a_new_version(store, library, eye):
    accepted = sign(store, eye.case_id, "Doctor", AWKWARD)
    assert (accepted.case_id, accepted.signature.verdict, accepted.signature.note) == (eye.case_id, "accepted", AWKWARD)
    with pytest.raises(TriscopeError, match="Say in the note why"):
        amend(store, library, accepted, grade=0)
    amended = amend(store, library, accepted, "An artefact", grade=0)
    assert store.history("E1") == [accepted, amended]
    assert (amended.signature.verdict, amended.model_result, amended.result.findings.referable) == (
        "amended",
        eye.model_result,
        False,
    )
    with pytest.raises(ConflictError, match="amend it"):
        store.save(analyze(store.scan(eye.case_id), Request(eye="left"), library), Patient(patient_id="E1"))
    rejected = sign(store, amended.case_id, "Doctor", "Another person's", reject=True, as_signed=True)
    assert (rejected.version, current(store.history("E1")), worklist.waiting(store)) == (3, [], [])
    assert store.scan(rejected.case_id).sha256 == eye.scan_sha256


def test_of_many_who_sign_one_case_at_once_one_does(store, library):
    case = save_frame(store, library)

    def attempt(number):
        with suppress(ConflictError):
            return amend(store, library, case, signer=f"Doctor {number}", outline=NO_OUTLINE if number % 2 else None)

    with ThreadPoolExecutor(6) as pool:
        (winner,) = filter(None, pool.map(attempt, range(6)))
    assert [each for each in store.history("P1") if each.signature] == [winner]


def test_a_stale_form_overwrites_nothing(store, library):
    day, before = save_frame(store, library).taken_on, store.patient("P1")
    changes = (
        lambda n: store.record("P1", day, Checklist(fasted=bool(n)), Checklist()),
        lambda n: plan(store, "P1", FollowUp(), FollowUp(Referral.SENT, date(2026, 2, 1 + n))),
        lambda n: housekeeping.edit(store, before, before.model_copy(update={"name": str(n)})),
    )
    for change in changes:
        change(0)
        with pytest.raises(ConflictError):
            change(1)


def test_a_second_reading_is_someone_elses(store, library):
    case = sign(store, save_frame(store, library).case_id, "First")
    assert [len(worklist.for_second_reading(store, name)) for name in ("First", "Second")] == [0, 1]
    with pytest.raises(ConflictError):
        add_reading(store, case.case_id, "First", "Distended", "", blind=True)
    add_reading(store, case.case_id, "Second", "Distended", "", blind=True)
    assert worklist.for_second_reading(store, "Second") == []
    assert (store.case(case.case_id).readings[0].blind, store.case(case.case_id).result) == (True, case.result)


def test_urgency_follows_the_result_and_the_checklist(store, library, eye):
    graded = [
        urgency_of(eye.result.with_findings(eye.result.findings.model_copy(update={"grade": grade})))
        for grade in (4, 3, None, 2, 0)
    ]
    assert graded == list(Urgency)[1:]
    frame = save_frame(store, library)
    assert {each.case.case_id: each.urgency for each in worklist.waiting(store)}[frame.case_id] is Urgency.NOT_ASSESSED
    store.record("P1", frame.taken_on, Checklist(signs={"murphy": True, "fever": True}))
    assert next((each.case, each.urgency) for each in worklist.waiting(store)) == (frame, Urgency.TODAY)
    assert (
        [each.case for each in worklist.waiting(store, [Modality.FUNDUS])]
        == [each.case for each in worklist.waiting(store, text="e1")]
        == [eye]
    )


def test_follow_up_is_suggested_and_an_open_referral_stays(store, library, eye):
    severe = amend(store, library, eye, grade=4)
    advised = suggested(store, severe, store.history("E1"))
    assert advised == FollowUp(Referral.NEEDED, date(2026, 1, 31))
    plan(store, "E1", FollowUp(), advised)
    assert [len(worklist.overdue(store, date(2026, *day))) for day in ((1, 31), (2, 1))] == [0, 1]
    # One healthy eye alone is an incomplete visit, which is due at once.
    healthy = amend(store, library, severe, "Mistaken", grade=0)
    assert suggested(store, healthy, store.history("E1")) == FollowUp(Referral.NEEDED, date(2026, 1, 1))


def test_a_days_files_are_filed_only_where_their_headers_are_sure(store, library, real, home):
    save_frame(store, library, "KNOWN", PatientName="One^Name")
    frames = {"new": {"PatientID": "NEW"}, "other": {"PatientID": "KNOWN", "PatientName": "Two^Names"}}
    files = [File.holding(f"../{name}", encoded(image(sector(), "US", **each))) for name, each in frames.items()]
    files += [File.at(real["fundus"], "eye.jpg"), File.holding("cut.jpg", real["fundus"].read_bytes()[:900])]
    for _ in range(2):
        with pytest.raises(TriscopeError, match=r"1 of 4 were refused\. cut\.jpg"):
            inbox.do_job(store, inbox.receive(store, files), lambda *_: None)
    entries = {each.who: each.case for each in worklist.waiting(store)}
    assert sorted(entries) == ["NEW", "Not filed: ../other", "Not filed: eye.jpg", "One, Name (KNOWN)"]
    assert [each.patient_id for each in store.search()] == ["NEW", "KNOWN"]
    with pytest.raises(TriscopeError, match="File this case"):
        sign(store, entries["Not filed: eye.jpg"].case_id, "Doctor")
    with pytest.raises(OtherPatientError, match="is named"):
        housekeeping.move(store, entries["Not filed: ../other"].case_id, store.patient("KNOWN"))
    housekeeping.discard(store, entries["Not filed: ../other"].case_id)
    housekeeping.move(store, entries["Not filed: eye.jpg"].case_id, Patient(patient_id="THIRD"))
    assert (store.history(UNFILED), len(store.history("THIRD")), verify(store)) == ([], 1, ([], set()))


def test_moving_and_merging_keep_every_version_and_signature(store, library):
    signed = amend(store, library, save_frame(store, library, "A", PatientBirthDate="19700101"), outline=NO_OUTLINE)
    draft = store.save(analyze(store.scan(signed.case_id), Request(), library), Patient(patient_id="B"), confirmed=True)
    store.record("A", signed.taken_on, Checklist(fasted=True))
    plan(store, "A", FollowUp(), FollowUp(Referral.SENT, date(2026, 3, 1)))
    housekeeping.move(store, signed.case_id, Patient(patient_id="C"), confirmed=True)
    assert ([each.signature for each in store.history("C")], store.history("A")) == ([None, signed.signature], [])
    for duplicate, kept in ("BC", "AC"):
        housekeeping.merge(store, duplicate, kept)
    assert [(each.patient_id, each.birth_date) for each in store.search()] == [("C", date(1970, 1, 1))]
    assert [each.case_id for each in current(store.history("C"))] == [signed.case_id]
    assert (store.case(draft.case_id).version, worklist.waiting(store)) == (1, [])
    assert (follow_up_of(store, "C").referral, store.recorded(Checklist, "C", signed.taken_on).fasted) == ("sent", True)


def test_erasure_leaves_no_trace_but_the_audit_trail(store, library, home):
    case = save_frame(store, library, "SECRET-ID", PatientName="Secret^Name")
    sign(store, case.case_id, "Doctor", "Secret note")
    add_reading(store, case.case_id, "Other", "Distended", "Secret too", blind=False)
    store.record("SECRET-ID", case.taken_on, Checklist(fasted=True))
    kept = save_frame(store, library, "KEPT")
    store.save(analyze(store.scan(kept.case_id), Request(), library), store.patient("SECRET-ID"), confirmed=True)
    store.acting("admin").log("viewed a patient", "SECRET-ID")
    housekeeping.erase(store, "SECRET-ID")
    store.database.snapshot(home / "snapshot")
    assert [path for path in home.rglob("*") if path.is_file() and b"secret" in path.read_bytes().lower()] == []
    assert (verify(store), store.history("KEPT")) == (([], set()), [kept])
    assert [row[1:4] for row in trail(store.database, limit=2)] == [
        ("command line", "erased the patient", "(number 1)"),
        ("admin", "viewed a patient", "(number 1)"),
    ]
    for statement in ("DELETE FROM audit", "UPDATE audit SET actor = ''"):
        with (
            pytest.raises(TriscopeError, match="audit cannot be changed"),
            store.database.session(writes=True) as session,
        ):
            session.execute(text(statement))


def test_signed_cases_are_a_data_set(store, library, eye, real):
    amend(store, library, eye, grade=0)
    save_frame(store, library)
    ct = store.save(analyze(scan_of(real["ct"].read_bytes()), Request(), library), Patient(patient_id="E1"))
    sign(store, ct.case_id, "Doctor")
    with pytest.raises(TriscopeError, match="no usable image"):
        signed_cases(store, Modality.ULTRASOUND)
    found = {}
    for modality in (Modality.FUNDUS, Modality.CT):
        data = signed_cases(store, modality)
        assert "E1" not in data.model_dump_json()
        found[modality] = Results.of(data, evaluate(data, library.default(modality), library, store))
    assert found[Modality.FUNDUS].matrix[0, eye.result.findings.grade] == 1
    assert found[Modality.CT].estimates["map50"].value == 1
