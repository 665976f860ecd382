import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.geometry import Box, Placement, Spacing, box_ious, crosses_itself, fill, measure, resize, trace
from core.simulation.phantoms import ellipse


@given(st.floats(40, 120), st.floats(0.2, 0.9), st.floats(0, 180), st.floats(0.1, 0.6), st.floats(0.1, 0.6))
def test_rotated_ellipses_with_unequal_spacing_measure_within_one_percent(long_mm, ratio, degrees, x_mm, y_mm):
    outline = tuple(map(tuple, ellipse((100, 100), long_mm, long_mm * ratio, degrees) / (x_mm, y_mm)))
    shape = measure(outline, Spacing(x_mm, y_mm))
    expected = long_mm, long_mm * ratio, math.pi / 4 * long_mm**2 * ratio, math.sqrt(1 - ratio**2)
    assert (shape.long_axis, shape.short_axis, shape.area, shape.eccentricity) == pytest.approx(expected, rel=0.01)


def test_the_short_axis_of_a_bent_outline_stays_inside_it():
    chevron = ((0, 0), (50, 20), (100, 0), (50, 30))
    assert measure(chevron, Spacing(1, 1)).short_axis == pytest.approx(10, abs=0.01)


def test_tracing_follows_the_pixels_edges():
    mask = np.zeros((40, 60), np.uint8)
    mask[10:30, 20:50] = 1
    outline = trace(mask)
    assert (*outline.min(axis=0), *outline.max(axis=0)) == pytest.approx((20, 10, 50, 30), abs=0.2)
    assert Box.around(mask) == (20, 10, 50, 30)
    assert (fill(outline, 60, 40) != mask).sum() <= 8


def test_a_bow_tie_crosses_itself_and_a_square_does_not():
    assert crosses_itself(((0, 0), (9, 9), (9, 0), (0, 9)))
    assert not crosses_itself(((0, 0), (5, 0), (9, 0), (9, 9), (0, 9)))


def test_placements_compose_and_invert():
    placement = Placement().then(offset=(10, 20)).then(scale=(2, 4))
    assert placement.to_source(np.array([1, 1, 3, 2])).tolist() == [12, 24, 16, 28]
    assert placement.from_source(np.array([[12, 24]])).tolist() == [[1, 1]]


def test_overlap_of_boxes():
    assert box_ious(np.array([[0, 0, 2, 2]]), np.array([[1, 0, 3, 2], [5, 5, 6, 6]])).tolist() == [[1 / 3, 0]]


@given(st.integers(0, 2838), st.integers(0, 2838))
def test_shrinking_never_erases_a_small_dot(x, y):
    pixels = np.zeros((2848, 2848), np.uint8)
    pixels[y : y + 9, x : x + 9] = 255
    assert resize(pixels, 224, 224).max() > 25
