import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils

from core.android.parity import Remote
from core.runtime.library import CARD, Library
from core.runtime.model import Model, Runner, undelegated
from core.settings import SHIPPED_MODELS
from tools import arm_parity

FILES = [
    (name, variant) for name, each in Library(SHIPPED_MODELS).bundles.items() for variant in each.manifest.variants
]


@pytest.fixture(scope="module")
def invoke(data):
    with arm_parity.arm() as invoke:
        yield invoke


@pytest.mark.parametrize(("name", "variant"), FILES)
def test_built_in_operators_under_xnnpack_and_the_same_result_on_arm64(library, invoke, name, variant):
    bundle = library.bundles[name]
    model = Model(bundle.folder, bundle.manifest, variant, library.second_look(bundle.manifest, variant))
    codes = flatbuffer_utils.read_model(str(model.path)).operatorCodes
    assert schema.BuiltinOperator.CUSTOM not in [each.builtinCode for each in codes]
    assert undelegated(Runner(model.content, model.manifest).interpreter) == []
    assert (
        f"| {variant} |"
        in (bundle.folder / CARD).read_text("utf-8").partition(arm_parity.HEADING)[2].partition("## ")[0]
    )
    # A second look runs with its detector.
    if bundle.manifest.task != "look_again":
        remote = Remote(invoke)
        assert all(arm_parity.compare(model, library, remote, 1))
        assert len(remote.largest) == 1 + bool(model.second_look)
