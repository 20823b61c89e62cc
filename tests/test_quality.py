import numpy as np
import pytest

import arfeatures as ar
from tests import scenes

BOARD = (np.indices((400, 400)) // 40).sum(0) % 2 * 255


def lopsided():
    picture = scenes.artwork(2)
    picture[:, 180:] = 200
    return picture


@pytest.mark.parametrize(
    ("picture", "below", "advice"),
    [
        (np.full((400, 300), 255), 1, "Too plain"),
        (BOARD, 30, "Repetitive"),
        (lopsided(), 70, "right half"),
        (scenes.artwork(2, (60, 45)), 40, "Too small"),
    ],
)
def test_weak_pictures_get_a_low_score_a_reason_and_a_remedy(picture, below, advice):
    quality = ar.assess(picture)
    assert quality.score < below and len(quality.advice) == 1 and advice in quality.advice[0]


def test_a_photo_scores_high_and_lettering_is_usable(targets):
    assert targets["poster"].quality.score > 80 and not targets["poster"].quality.advice
    sign, at = scenes.lettering("Garden Party"), scenes.pose()
    compiled = ar.compile_targets({"sign": sign})
    assert compiled["sign"].quality.score >= 50
    assert scenes.corner_error(*ar.Tracker(compiled, scenes.CAMERA).locate(scenes.shoot((sign, at))), sign, at) < 0.5


def test_the_heatmap_shows_where_the_detail_is():
    heatmap = ar.assess(lopsided()).heatmap
    left, right = np.array_split(heatmap, 2, axis=1)
    assert left.mean() > 5 * right.mean() and heatmap.min() >= 0 and heatmap.max() <= 1
