"""20 users review 1,000 cases while an evaluation runs.

The users speak Streamlit's own protocol, because 20 browsers would leave the server no processor.
"""

import re
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import requests
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import connect

from benchmarks.inputs import data_folder
from core.analysis import analyze
from core.assessment import Request
from core.evaluation.bench import Bench
from core.evaluation.labels import LabelledSet
from core.evaluation.run import JOB
from core.evaluation.sources.opening import open_data_set
from core.jobs.queue import Queue
from core.records.database import Database
from core.runtime.library import Library
from core.terms import Modality
from tools.dashboard import serving

USERS, CASES, SECONDS_A_CASE = 20, 1000, 8


class User:
    def __init__(self, address: str) -> None:
        self.address, self.web, self.session_id = address, requests.Session(), ""
        self.token = self.web.get(f"{address}/_stcore/health").cookies["_streamlit_xsrf"]
        self.socket = connect(
            address.replace("http", "ws") + "/_stcore/stream",
            max_size=None,
            proxy=None,
            ping_interval=None,
            legacy=True,
        )
        self.page = self.run(BackMsg())

    def messages(self) -> Iterator[Any]:
        while True:
            yield ForwardMsg.FromString(self.socket.recv(120))

    def run(self, request: Any) -> list[Any]:
        """The page's elements, once it has stopped rerunning."""
        request.rerun_script.SetInParent()
        self.socket.send(request.SerializeToString())
        elements: list[Any] = []
        for message in self.messages():
            if message.HasField("new_session"):
                elements, self.session_id = [], message.new_session.initialize.session_id
            elif message.HasField("delta"):
                elements.append(message.delta.new_element)
            elif message.HasField("script_finished") and message.script_finished == ForwardMsg.FINISHED_SUCCESSFULLY:
                break
        return elements

    def review(self, path: Path) -> str:
        """Upload, fetch the picture, and give all that the page says."""
        asking = BackMsg()
        asking.file_urls_request.session_id, asking.file_urls_request.request_id = self.session_id, "1"
        asking.file_urls_request.file_names.append(path.name)
        self.socket.send(asking.SerializeToString())
        urls = next(
            each for each in self.messages() if each.HasField("file_urls_response")
        ).file_urls_response.file_urls[0]
        sent = self.web.put(
            self.address + urls.upload_url,
            files={"file": (path.name, path.read_bytes())},
            headers={"X-Xsrftoken": str(self.token)},
        )
        sent.raise_for_status()
        request = BackMsg()
        widget = request.rerun_script.widget_states.widgets.add(
            id=next(each.file_uploader.id for each in self.page if each.HasField("file_uploader"))
        )
        widget.file_uploader_state_value.uploaded_file_info.add(name=path.name, file_id=urls.file_id, file_urls=urls)
        self.page = self.run(request)
        said = " ".join(
            str(each) for each in self.page if each.WhichOneof("type") in ("html", "bidi_component", "exception")
        )
        for url in re.findall(r"/triscope/frames/[\w-]+", said):
            self.web.get(f"{self.address}{url}/0").raise_for_status()
        return said

    def close_case(self) -> None:
        request = BackMsg()
        request.rerun_script.widget_states.widgets.add(
            id=next(each.button.id for each in self.page if each.button.label == "Close case"), trigger_value=True
        )
        self.page = self.run(request)


def main() -> None:
    data, library = data_folder(__doc__), Library()
    rows = LabelledSet(data / "fundus/labels.csv").split("val")[::8]
    results = {row.file: analyze(row.scan(), Request(), library).result for row in rows}
    # The chances tell apart the results of two images with one grade.
    expected = {
        path: [str(result.summary), *(f"{each:.3f}" for each in getattr(result.findings, "probabilities", None) or ())]
        for path, result in results.items()
    }
    with tempfile.TemporaryDirectory() as scratch, serving(Path(scratch)) as address:
        database, times, wrong, megabytes = Database(Path(scratch)), list[float](), list[Path](), list[float]()
        order = {
            "data_set": Bench(database).keep(open_data_set(data / "fundus/labels.csv")),
            "models": library.names(Modality.FUNDUS),
        }
        Queue(database).add(JOB, "All fundus photographs", order)

        def work(number: int) -> None:
            user, random = User(address), np.random.default_rng(number)
            for _ in range(CASES // USERS):
                time.sleep(random.uniform(0, 2 * SECONDS_A_CASE))
                path, start = rows[random.integers(len(rows))].file, time.perf_counter()
                said = user.review(path)
                times.append(time.perf_counter() - start)
                wrong.extend([path] * (not all(each in said for each in expected[path])))
                megabytes.append(
                    sum(each.memory_info().rss for each in psutil.Process().children(recursive=True)) / 1e6
                )
                user.close_case()

        with ThreadPoolExecutor(USERS) as users:
            list(users.map(work, range(USERS)))
        running = [f"{job.state} at {job.done:,} of {job.total:,}" for job in Queue(database).jobs(JOB)]
    levels = " → ".join(f"{np.median(part):,.0f}" for part in np.array_split(megabytes, 4))
    print(f"| Cases, and wrong or mixed-up results | {len(times):,}, {len(wrong)} |")
    print(
        "| From upload to result and picture: "
        f"median, p95 | {np.median(times):.2f} s, {np.percentile(times, 95):.2f} s |"
    )
    print(
        f"| Memory of server and worker, in each quarter of the cases, and at most | {levels} MB, "
        f"{max(megabytes):,.0f} MB |"
    )
    print(f"| The evaluation at the end | {', '.join(running) or 'done'} |")


if __name__ == "__main__":
    main()
