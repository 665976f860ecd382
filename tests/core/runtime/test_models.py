import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from core.errors import UsageError
from core.runtime.anchors import AnchorLevel, anchors_of, decode_boxes, encode_boxes
from core.runtime.library import Bundle, Library
from core.runtime.model import Model, ModelError, undelegated
from core.settings import SHIPPED_MODELS

FILES = sorted(SHIPPED_MODELS.glob("*/*.tflite"))


def noise(model, seed):
    return np.random.default_rng(seed).integers(256, size=model.manifest.input_shape, dtype=np.uint8)


@pytest.fixture
def copied(tmp_path):
    return shutil.copytree(SHIPPED_MODELS / "ultrasound-unet", tmp_path / "models" / "ultrasound-unet")


def test_each_default_ships_both_variants_with_a_card_and_test_figures(library):
    assert {bundle.manifest.modality for bundle in library.choices() if bundle.manifest.default} == {
        "fundus",
        "ct",
        "ultrasound",
    }
    for bundle in library.bundles.values():
        card = (bundle.folder / "CARD.md").read_text("utf-8")
        assert not bundle.manifest.default or set(bundle.manifest.variants) == {"int8", "float16"}
        assert all(variant.sha256 in card for variant in bundle.manifest.variants.values())
        assert any(figure.split == "test" for figure in bundle.manifest.figures)
    assert sum(path.stat().st_size for path in FILES) < 80e6


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}:{path.stem}")
def test_litert_agrees_with_tensorflows_interpreter(path):
    import tensorflow as tf

    model = Model(path.parent, Bundle.at(path.parent).manifest, path.stem)
    pixels = noise(model, 0)
    theirs = tf.lite.Interpreter(model_path=str(path)).get_signature_runner()(pixels=pixels[None])
    for name, ours in model.infer(pixels).items():
        # In int8, one step of the 255 that an output has.
        np.testing.assert_allclose(ours, theirs[name][0], atol=np.ptp(ours) / 100 if path.stem == "int8" else 1e-3)


def test_a_graph_that_xnnpack_does_not_run_is_noticed():
    plain = Interpreter(str(FILES[0]), experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)
    plain.allocate_tensors()
    assert "CONV_2D" in undelegated(plain)


def test_a_wrong_hash_does_not_load(copied):
    content = bytearray((copied / "int8.tflite").read_bytes())
    content[len(content) // 2] ^= 1
    (copied / "int8.tflite").write_bytes(content)
    with pytest.raises(ModelError, match="SHA-256"):
        Library(copied.parent).model("ultrasound-unet:int8")


def test_a_model_is_data_and_a_broken_one_leaves_the_others(copied):
    manifest = json.loads((copied / "manifest.json").read_text("utf-8"))
    (copied / "manifest.json").write_text(json.dumps(manifest | {"id": "mine", "default": False}))
    (copied.parent / "broken").mkdir()
    (copied.parent / "broken/manifest.json").write_text(json.dumps(manifest | {"thresholds": {}}))
    library = Library(SHIPPED_MODELS, copied.parent)
    assert library.model("mine").infer(noise(library.model("mine"), 0))["lumen"].shape == (128, 160, 1)
    assert library.default("ultrasound").manifest.id == "ultrasound-unet"
    assert ["thresholds: found, lumen" in problem for problem in library.problems] == [True]


@pytest.mark.parametrize("name", ["absent", "ct-ssdlite:int4", "gate"])
def test_an_unknown_name_lists_what_there_is(library, name):
    with pytest.raises(UsageError, match=r"There are: .*ct-ssdlite|It has: int8"):
        library.model(name)


def test_threads_never_get_each_others_answers(library):
    model = library.default("ultrasound")

    def answer(seed):
        return model.infer(noise(model, seed))["lumen"].tobytes()

    alone = list(map(answer, range(20)))
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(answer, range(20))) == alone
    assert len(set(alone)) == 20


def test_boxes_survive_their_coding():
    anchors = anchors_of((AnchorLevel(stride_px=8, sizes_px=((10, 10), (20, 30))),), 24, 16)
    assert anchors[:3].tolist() == [[4, 4, 10, 10], [4, 4, 20, 30], [12, 4, 10, 10]]
    box = np.array([3.0, 5, 17, 11])
    np.testing.assert_allclose(decode_boxes(encode_boxes(box, anchors), anchors), [box] * 12, atol=1e-4)
