import cv2
import numpy as np
import pytest

import arfeatures as ar
from tests import scenes

RAMP = np.add.outer(np.arange(81), 2 * np.arange(87)).astype(np.uint8)  # y + 2x


@pytest.fixture(scope="module", params=[("cpu", None), ("gl", "fragment"), ("gl", "compute")], ids=str)
def detector(request):
    with ar.Detector(request.param[0], shaders=request.param[1]) as opened:
        yield opened


@pytest.mark.parametrize("angle", [0, 30, 90, 200])
@pytest.mark.parametrize("size", [(41, 31), (10, 7), (90, 50)])
def test_a_rotated_region_samples_the_right_places(detector, angle, size):
    sampled = detector.ingest(RAMP, ar.Region((42.3, 40), (40, 30), angle), size, value_range=(0, 255))
    across, down = np.meshgrid(
        *(((np.arange(n) + 0.5) / n - 0.5) * side for n, side in zip(size, (40, 30), strict=True))
    )
    spot = 42.3 + 40j + (across + 1j * down) * np.exp(1j * np.radians(angle))
    np.testing.assert_allclose(sampled, spot.imag + 2 * spot.real, atol=0.06)


def test_flips_range_grey_and_colour(detector, poster):
    np.testing.assert_array_equal(detector.ingest(RAMP, flip_x=True), RAMP[:, ::-1])
    np.testing.assert_array_equal(detector.ingest(poster, grey=False, flip_y=True), poster[::-1])
    np.testing.assert_array_equal(detector.ingest(poster), cv2.cvtColor(poster, cv2.COLOR_BGR2GRAY))
    np.testing.assert_allclose(detector.ingest(RAMP, value_range=(-1, 1)), RAMP / 127.5 - 1, atol=1e-5)


@pytest.mark.parametrize(("border", "mode"), [("zero", "constant"), ("replicate", "edge")])
def test_borders(detector, border, mode):
    np.testing.assert_array_equal(
        detector.ingest(RAMP, ar.Region((43, 40), (97, 91)), border=border), np.pad(RAMP, 5, mode)
    )


def test_reducing_does_not_alias(detector):
    stripes = np.tile(np.uint8([255, 0, 0, 0]), (64, 16))
    assert np.abs(detector.ingest(stripes, size=(8, 8)) - 63.75).max() < 1


def test_a_tracks_picture_comes_back_rectified(detector, targets, poster):
    frame = scenes.shoot((poster, scenes.pose(0.35, tilt=40, roll=130)))
    (track,) = ar.Tracker(targets, scenes.CAMERA, "cpu").locate(frame)
    rectified = detector.ingest(frame, track, (100, 75), grey=False)
    assert np.abs(rectified.astype(int) - cv2.resize(poster, (100, 75), interpolation=cv2.INTER_AREA)).mean() < 6


def test_bad_regions_are_named(detector):
    for arguments, cause in [
        ({"region": ar.Region((0, 0), (0, 4))}, "no area"),
        ({"size": (0, 3)}, "size"),
        ({"border": "wrap"}, "border"),
        ({"as_texture": True}, "ctx="),
    ]:
        with pytest.raises(ar.ArFeaturesError, match=cause):
            detector.ingest(RAMP, **arguments)
