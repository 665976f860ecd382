import json

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils
from flatbuffers import flexbuffers

from core.analysis import analyze, assess
from core.assessment import Request
from core.edits import Edits, revise
from core.errors import TriscopeError
from core.importing import add as adding
from core.importing.add import add
from core.importing.form import Form
from core.importing.trial import described
from core.intake.files import File
from core.intake.gather import read_one
from core.intake.scan import Scan
from core.records.patients import Patient
from core.records.store import Store
from core.runtime.library import Library
from core.runtime.model import Model
from tests.commands import lines, triscope
from tests.foreign import classifier, converted, function, unit_examples

FORM = {"id": "own", "modality": "fundus", "kind": "classifier", "labels": "0,1,2,3,4", "scaling": "0..1"}
CT = {"modality": "ct", "kind": "detector", "labels": "gallbladder, kidney, gallstone"}
# A gallbladder, a kidney and a stone in the first, as shares: left, top, right, bottom.
BOXES = np.array([(0.2, 0.1, 0.6, 0.5), (0.7, 0.7, 0.9, 0.9), (0.3, 0.3, 0.4, 0.35)] + [(0, 0, 0.1, 0.1)] * 9, "f")
SCORES = np.vstack([np.eye(3) * 0.9, np.zeros((9, 3))]).astype("f")
CENTRED = np.hstack([(BOXES[:, :2] + BOXES[:, 2:]) / 2, BOXES[:, 2:] - BOXES[:, :2]])


@pytest.fixture(scope="module")
def network():
    return classifier()


@pytest.fixture
def model_of(tmp_path):
    """The trial's own work, without its process."""

    def make(content, **answers):
        (tmp_path / "model.tflite").write_bytes(content)
        manifest = described(tmp_path / "model.tflite", Form.of(**FORM | answers))
        return Model(tmp_path, manifest, manifest.default_variant)

    return make


def found(model, scan):
    return assess(scan, model, Request(), lambda *_: None)[0]


def constants(*arrays):
    return function(lambda x: [tf.reduce_mean(x) * 1e-9 + each[None] for each in arrays], (64, 64, 3))


@pytest.mark.parametrize("int8", [None, tf.int8, tf.uint8])
def test_a_plain_keras_model_gives_its_own_answer(network, model_of, real, int8):
    model = model_of(
        converted(network, int8=int8, examples=unit_examples()),
        labels="PDR; severe; moderate; mild; no DR",
        steps=["find_field"],
    )
    scan = read_one([File.at(real["fundus"])])
    expected = np.asarray(network(model.run(scan).prepared.picture.pixels[None] / 255))[0, ::-1]
    assert model.variant == ("int8" if int8 else "float32")
    assert found(model, scan).probabilities == pytest.approx(expected, abs=0.03 if int8 else 1e-4)
    assert found(model, Scan.of(scan.frame() // 12)).reason


def test_other_labels_get_no_grade_and_no_advice_and_can_be_saved(real, home):
    content = converted(classifier(1, "sigmoid"))
    add(
        File.holding("x.tflite", content),
        Form.of(**FORM | {"modality": "ultrasound", "labels": "calm, <i>inflamed"}),
        Library(),
    )
    analysis = analyze(read_one([File.at(real["ultrasound"])]), Request(model="own"), Library())
    assert analysis.result.summary == ("calm", "<i>inflamed")[analysis.findings.probabilities[1] > 0.5]
    assert "no advice" in analysis.result.advice
    Store(home).save(analysis, Patient(patient_id="P"))
    assert Store(home).history("P")[0].result == revise(analysis, Request(), Edits())


def post_processed():
    """As the TensorFlow Object Detection API exports: its own operator decodes and suppresses."""
    anchors = CENTRED[:, [1, 0, 3, 2]]
    model = flatbuffer_utils.convert_bytearray_to_object(constants(0 * BOXES, np.pad(SCORES, ((0, 0), (1, 0)))))
    graph, code, operator, buffer = model.subgraphs[0], schema.OperatorCodeT(), schema.OperatorT(), schema.BufferT()
    buffer.data = np.frombuffer(anchors.tobytes(), np.uint8)
    model.buffers.append(buffer)
    for shape in (anchors.shape, (), (), (), ()):
        graph.tensors.append(schema.TensorT())
        graph.tensors[-1].shape, graph.tensors[-1].buffer = shape, (len(model.buffers) - 1) * bool(shape)
    code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.CUSTOM
    code.customCode = b"TFLite_Detection_PostProcess"
    model.operatorCodes.append(code)
    options = {
        "max_detections": 5,
        "max_classes_per_detection": 1,
        "num_classes": 3,
        "nms_score_threshold": 0.1,
        "nms_iou_threshold": 0.5,
    }
    operator.customOptions = list(flexbuffers.Dumps(options | {f"{axis}_scale": 1.0 for axis in "xywh"}))
    last = len(graph.tensors) - 1
    operator.opcodeIndex, operator.inputs, operator.outputs = (
        len(model.operatorCodes) - 1,
        [*graph.outputs, last - 4],
        list(range(last - 3, last + 1)),
    )
    graph.operators.append(operator)
    graph.outputs, model.signatureDefs = [last - 1, last - 3, last, last - 2], []
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))


@pytest.mark.parametrize(
    ("make", "order"),
    [
        (lambda: constants(SCORES, BOXES[:, [1, 0, 3, 2]]), "yxyx"),
        (lambda: constants(BOXES * 64, np.where(SCORES, np.log(9), -9).astype("f")), "xyxy"),
        (lambda: constants(np.hstack([CENTRED, SCORES]).T), None),
        (lambda: constants(np.hstack([CENTRED * 64, np.full((12, 1), 0.9, "f"), SCORES / 0.9])), None),
        (post_processed, None),
    ],
    ids=["boxes and scores", "pixels and logits", "YOLOv8", "YOLOv5", "post-processed"],
)
def test_each_detector_layout_lands_on_the_source(model_of, make, order):
    findings = found(model_of(make(), **CT, box_order=order), Scan.of(np.zeros((200, 400), np.uint8)))
    assert [(each.label, *each.box, each.score) for each in findings.detections] == [
        pytest.approx(each, abs=0.01)
        for each in (("gallbladder", 80, 20, 240, 100, 0.9), ("granular_stone", 120, 60, 160, 70, 0.9))
    ]


@pytest.mark.parametrize(("labels", "stones"), [("gallbladder, kidney, clip", None), ("aorta, kidney, stone", 1)])
def test_a_detector_never_clears_what_it_does_not_look_for(model_of, labels, stones):
    findings = found(
        model_of(constants(SCORES, BOXES), **CT | {"labels": labels}, box_order="xyxy"),
        Scan.of(np.zeros((200, 400), np.uint8)),
    )
    assert (findings.stones and len(findings.stones)) == stones


@pytest.mark.parametrize(
    ("compute", "shape", "labels"),
    [
        (lambda x: tf.sigmoid(8 - 20 * x), (80, 80, 1), "lumen"),
        (lambda x: tf.concat([0 * x[:, :1], 8 - 20 * x[:, :1]], 1), (3, 80, 80), "background, Gallbladder"),
    ],
)
def test_a_segmenter_outlines_in_source_pixels(model_of, compute, shape, labels):
    pixels = np.full((160, 320), 200, np.uint8)
    pixels[40:100, 80:240] = 0
    findings = found(
        model_of(function(compute, shape), modality="ultrasound", kind="segmenter", labels=labels), Scan.of(pixels)
    )
    assert [*np.min(findings.outline, axis=0), *np.max(findings.outline, axis=0)] == pytest.approx(
        (80, 40, 240, 100), abs=1
    )


@pytest.mark.parametrize(
    ("make", "answers", "message"),
    [
        (lambda n: converted(n), {"labels": "a,b,c"}, "does not fit a classifier with 3 labels"),
        (lambda n: converted(n), {"labels": "a,A"}, "a name of its own"),
        (lambda n: converted(n), {"id": "../up"}, "cannot be an id"),
        (lambda n: converted(n), {"steps": ["find_body"]}, "no step 'find_body'"),
        (lambda n: converted(n, int8=tf.int8, examples=unit_examples()), {"scaling": "0..255"}, "from 0 to 1"),
        (lambda n: converted(n, int8=tf.int8, examples=unit_examples()), {"scaling": "-1..1"}, "from 0 to 1"),
        (lambda _: converted(classifier(5, "sigmoid")), {}, "classes that exclude each other"),
        (lambda _: function(lambda x: x * 2, (5,)), {}, "takes 1 × 5"),
        (lambda _: constants(SCORES, BOXES), CT, "Give the box order"),
    ],
)
def test_a_form_that_does_not_fit_the_file_names_the_cause(network, model_of, make, answers, message):
    with pytest.raises(TriscopeError, match=message):
        model_of(make(network), **answers)


def test_a_broken_file_leaves_nothing_behind(network, home, monkeypatch):
    whole = converted(network)
    crashing = flatbuffer_utils.convert_bytearray_to_object(whole)
    crashing.subgraphs[0].operators[0].inputs = [-1, -1, -1]
    broken = {
        b"PK junk": "not a .tflite file",
        whole[: len(whole) // 2]: "Nothing was imported",
        bytes(flatbuffer_utils.convert_object_to_bytearray(crashing)): "Nothing was imported",
    }
    for content, message in broken.items():
        with pytest.raises(TriscopeError, match=message):
            add(File.holding("x.tflite", content), Form.of(**FORM), Library())
    monkeypatch.setattr(adding, "TRIAL_SECONDS", 0.01)
    with pytest.raises(TriscopeError, match="took over"):
        add(File.holding("x.tflite", whole), Form.of(**FORM), Library())
    assert list((home / "models").iterdir()) == []


def test_import_and_make_it_the_default_by_command(network, real, tmp_path):
    (tmp_path / "own.tflite").write_bytes(converted(network))
    command = ["models", "add", tmp_path / "own.tflite", *(f"--{name}={value}" for name, value in FORM.items())]
    assert [triscope(*command).returncode for _ in range(2)] == [0, 2]
    assert triscope("models", "default", "own").returncode == 0
    assert [
        each["id"]
        for each in json.loads(triscope("models", "--json").stdout)
        if each["default"] and each["modality"] == "fundus"
    ] == ["own"]
    (line,) = lines(triscope("analyze", real["fundus"], "--json"))
    assert (line["model"]["id"], line["status"], "imported" in line["notes"][0]) == ("own", "ok", True)
    Library().choose_default("fundus-mobilenetv2:float16")
    assert (
        Library().default("fundus").name == Library().model("fundus-mobilenetv2").name == "fundus-mobilenetv2:float16"
    )
