import csv
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
from PIL import Image

from core.demo.real_cases import fetch, public_cases
from core.demo.site import add_data
from core.evaluation.bench import Bench
from core.records.worklist import waiting
from tests.core.android.test_without_a_phone import served


def test_real_cases_are_hash_checked_and_credited(store, library, data):
    rows = {row["url"]: row for row in csv.DictReader((data / "demo-sources.csv").open())}
    assert {case.folder + name: sha256 for case in public_cases() for name, sha256 in case.files.items()} == {
        url: row["sha256"] for url, row in rows.items()
    }
    with served(HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=data))) as port:
        cases = []
        for case in public_cases():
            files = {
                local: sha256 for name, sha256 in case.files.items() if (local := rows[case.folder + name]["local"])
            }
            cases.append(case.model_copy(update={"folder": f"http://127.0.0.1:{port}/", "files": files}))
        cases[0] = cases[0].model_copy(update={"files": dict.fromkeys(cases[0].files, "0" * 64)})
        (problem,) = fetch(store, library, cases, lambda *_: None)
    assert "does not have the expected SHA-256" in problem
    entries = {each.patient.patient_id: each for each in waiting(store)}
    assert (len(entries), "Porwal" in entries["EXAMPLE-IDRiD-test-030"].patient.name) == (7, True)
    same_slice = np.array(Image.open(data / "ct/images/btcv0009/076.jpg"), int)
    assert np.abs(store.scan(entries["EXAMPLE-BTCV-0009"].case.case_id).frame(0) - same_slice).mean() < 3


def test_a_folder_of_sets_is_evaluated_and_filed(store, data, tmp_path):
    (tmp_path / "sets").mkdir()
    (tmp_path / "sets/ultrasound").symlink_to(data / "ultrasound")
    add_data(store, tmp_path / "sets", lambda _: None)
    assert ([len(each.runs) for each in Bench(store.database).evaluations()], len(waiting(store))) == ([2], 1)
