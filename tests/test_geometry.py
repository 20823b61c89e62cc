"""Properties of the geometry: suppression, homographies and the index."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import arfeatures as ar
from arfeatures import geometry

SEEDS = st.integers(0, 2**32 - 1).map(np.random.default_rng)
BOXES = [[0, 0, 10, 10], [5, 0, 15, 10], [1, 0, 11, 10], [40, 40, 30, 30]]  # the second overlaps the first by a third


def test_hard_and_soft_suppression():
    scores = [0.9, 0.8, 0.7, 0.75]
    assert ar.suppress(BOXES, scores, 10, 0.5)[0].tolist() == [0, 1, 3]
    assert ar.suppress(BOXES, scores, 2, 0.3)[0].tolist() == [0, 3]
    kept, decayed = ar.suppress(BOXES, scores, 10, 0.5, 0, 0.5)
    assert kept.tolist() == [0, 3, 1]
    np.testing.assert_allclose(decayed, [0.9, 0.75, 0.8 * np.exp(-0.5 / 9 / 0.5)])
    assert ar.suppress(BOXES, scores, 10, 0.5, 0.72, 0.5)[0].tolist() == [0, 3]
    assert ar.suppress([], [])[0].tolist() == []


@given(SEEDS, st.sampled_from([0, 0.4]))
def test_turned_quadrilaterals_are_suppressed_as_their_boxes(rng, sigma):
    low, scores = rng.uniform(0, 20, (12, 2)), rng.random(12)
    boxes = np.hstack([low, low + rng.uniform(4, 15, (12, 2))])
    turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), rng.uniform(0.01, 100))[:, :2]
    quads = boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]][:, :: rng.choice([1, -1])] @ turn
    for found, expected in zip(
        *(ar.suppress(outlines, scores, 8, 0.3, 0.1, sigma) for outlines in (quads, boxes)), strict=True
    ):
        np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(
    "arguments",
    [
        (BOXES, [1]),
        ([[0, 0, np.nan, 1]], [1]),
        (BOXES, [1] * 4, 3, 2),
        (BOXES, [1] * 4, -1),
        ([[[0, 0], [1, 1], [1, 0], [0, 1]]], [1]),
    ],
)
def test_suppress_refuses_bad_input(arguments):
    with pytest.raises(ar.ArFeaturesError):
        ar.suppress(*arguments)


@given(SEEDS)
def test_homographies_round_trip(rng):
    square = geometry.outer_corners((100, 80))
    moved = square + rng.uniform(-20, 20, (4, 2))
    matrix = geometry.homography_between(square, moved)
    np.testing.assert_allclose(geometry.transform(matrix, square), moved, atol=1e-8)
