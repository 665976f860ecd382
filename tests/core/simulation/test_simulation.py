import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from core.simulation.gallbladder import paint, place
from core.simulation.phantoms import abdomen, retina, sector
from core.simulation.retina import Lesions
from core.simulation.stones import add_stones

seeds = st.integers(0, 10_000).map(np.random.default_rng)


@given(seeds)
def test_stones_lie_in_the_lumen_and_are_denser_than_bile(random):
    before = abdomen(512).astype(np.float32)
    lumen, hu = (before == 10).astype(np.uint8), before.copy()
    lumen = cv2.morphologyEx(lumen, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    deposits = add_stones(random, hu, lumen, 0.7)
    assert deposits
    for deposit in deposits:
        assert (deposit.mask <= lumen).all()
        assert hu[deposit.mask > 0].max() > 30
    far = cv2.dilate(lumen, np.ones((13, 13), np.uint8)) == 0
    np.testing.assert_allclose(hu[far], before[far], atol=0.5)


@given(seeds)
def test_a_painted_gallbladder_is_darker_than_the_tissue_that_it_replaced(random):
    pixels = sector()
    fan = cv2.morphologyEx((pixels > 0).astype(np.uint8), cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8))
    lumen = place(random, fan)
    assert (lumen <= fan).all()
    assert np.percentile(paint(random, pixels, fan, lumen)[lumen > 0], 30) < 0.8 * np.median(pixels[fan > 0])


def test_grafted_lesions_darken_the_pixels_that_their_labels_name():
    healthy, labels = retina(), np.zeros((512, 512), np.uint8)
    for x in range(150, 350, 20):
        cv2.circle(labels, (x, 200), 4, 2, cv2.FILLED)
    diseased = np.where(labels[..., None] > 0, healthy // 2, healthy)
    field = (healthy[..., 0] > 0).astype(np.uint8)
    pixels, moved = Lesions.lift(diseased, labels).graft(np.random.default_rng(4), healthy, field, only_dots=False)
    assert pixels[moved == 2].mean() < 0.75 * healthy[moved == 2].mean()
