"""The vectorised loops against plain NumPy and OpenCV."""

import itertools
from unittest import mock

import cv2
import numba
import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

import arfeatures as ar
from arfeatures import images, native
from arfeatures.bilinear import interpolated, split
from arfeatures.detect import layout
from arfeatures.detect.describe import describe, networks
from arfeatures.geometry.linalg import weakest_direction
from arfeatures.luma import grey_of
from arfeatures.register import window, zncc
from arfeatures.register.drawing import DRAWN, DRAWN_SIZE, SIDE
from arfeatures.register.frame import Level
from arfeatures.simd import LANES, load, store
from benchmarks import scenes, speed
from tests.scenes import CAMERA, pose, shoot

SEEDS = st.integers(0, 2**32 - 1).map(np.random.default_rng)


@numba.njit(fastmath=True)
def sampled(pixels, width, height, x, y, values):
    across, down = split(load(x, 0), width), split(load(y, 0), height)
    store(values, 0, interpolated(pixels, width, across[0], across[1], down[0], down[1]))


@numba.njit
def read_window(level, left, top, values):
    window.read(level, left, top, 0, window.WINDOW, values)


@numba.njit
def searched(values, drawn):
    return zncc.search(values, drawn, 4, 4)


@given(rng=SEEDS)
def test_interpolation_is_bilinear_and_stays_inside_whatever_the_place(rng):
    height, width = rng.integers(1, 9, 2).tolist()
    image, (x, y) = rng.integers(0, 256, (height, width), np.uint8), rng.uniform(-2, 10, (2, LANES)).astype("f4")
    x[:3], y[:3] = (np.nan, np.inf, -1e30), (-np.inf, np.nan, 1e30)
    sampled(np.append(image, np.zeros(width + 4, np.uint8)), width, height, x, y, values := np.empty(LANES, "f4"))
    x, y = np.nan_to_num([x, y])
    rows = [np.interp(x, np.arange(width), row) for row in image]
    expected = [np.interp(at, np.arange(height), column) for at, column in zip(y, np.transpose(rows), strict=True)]
    np.testing.assert_allclose(values, expected, atol=1e-3)


@given(rng=SEEDS, channels=st.sampled_from([1, 3]))
def test_a_window_is_opencvs_grey_with_repeated_edges(rng, channels):
    pixels, (left, top) = rng.integers(0, 256, (*rng.integers(8, 40, 2), channels), np.uint8), rng.integers(-6, 12, 2)
    read_window(Level(pixels, 0.0, 0.0, 1.0), left, top, values := np.empty((window.WINDOW,) * 2, "f4"))
    grey = np.pad(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY) if channels == 3 else pixels[..., 0], 20, "edge")
    np.testing.assert_array_equal(values, grey[top + 20 :, left + 20 :][: window.WINDOW, : window.WINDOW])


@given(rng=SEEDS)
def test_the_search_finds_a_patch_at_any_offset_and_in_any_light(rng):
    values, (left, top) = rng.integers(0, 256, (window.WINDOW,) * 2).astype("f4"), rng.integers(0, 2 * zncc.REACH, 2)
    patch = np.pad(rng.uniform(0.2, 2) * values[top : top + SIDE, left : left + SIDE] + rng.uniform(0, 50), 1)
    assert searched(values.ravel(), np.append(patch, np.zeros(DRAWN_SIZE - DRAWN**2)).astype("f4")) == (left, top)


@pytest.mark.parametrize("level", [0, 1, 128, 255])
def test_a_blank_frame_stays_blank_in_every_octave(level):
    found = ar.Detector("cpu").inspect(np.full((700, 700), level, np.uint8))
    assert len(found.gaussians) == layout.MAX_OCTAVES and not len(found.features)
    assert all(np.abs(levels - level).max() < layout.MIN_RESPONSE for levels in found.gaussians)


@pytest.mark.parametrize("size", [(1, 1), (7, 400), (62, 193), (63, 30), (125, 385), (187, 2)])
def test_tiles_join_into_one_blurred_frame(size):
    grey = np.random.default_rng(0).integers(0, 256, size[::-1], np.uint8)
    for level, half in zip(ar.Detector("cpu").inspect(grey).gaussians[0], layout.FIRST_BLURS, strict=True):
        kernel = np.array(half[:0:-1] + half)
        expected = cv2.sepFilter2D(grey.astype("f4"), -1, kernel, kernel, borderType=cv2.BORDER_REPLICATE)
        np.testing.assert_allclose(level, expected, atol=0.03)


@pytest.mark.parametrize("ties", [False, True])
def test_features_do_not_depend_on_the_number_of_cores(poster, monkeypatch, ties):
    def detected(cores):
        monkeypatch.setattr(native, "CORES", cores)
        features = ar.Detector("cpu").detect(frame)
        return np.column_stack([features.xy, features.angle, features.descriptors])

    frame = np.tile(np.pad(np.full((3, 3), 255, np.uint8), 3), (70, 70)) if ties else shoot((poster, pose()))
    np.testing.assert_array_equal(detected(1), detected(5))


def test_several_targets_are_followed_alike_on_any_number_of_cores(monkeypatch):
    def followed(cores):
        monkeypatch.setattr(native, "CORES", cores)
        with ar.Tracker(targets, ar.Camera.from_fov(45, (640, 480)), "cpu") as tracker:
            return [[track.corners for track in tracker.process(frame)] for frame in frames]

    frames = list(itertools.islice(speed.moving(5, (640, 480)), 12))
    targets = ar.compile_targets({str(n): scenes.artwork(n) for n in range(5)})
    alone = followed(1)
    assert np.shape(alone) == (12, 5, 4, 2)
    np.testing.assert_array_equal(followed(4), alone)


@given(rng=SEEDS)
def test_the_weakest_direction_is_scipys_least_generalised_eigenvector(rng):
    matrix, metric = (rows.T @ rows for rows in rng.normal(size=(2, 20, 8)))
    value, direction = weakest_direction(matrix, metric)
    values, directions = scipy.linalg.eigh(matrix, metric)
    assert value == pytest.approx(values[0]) and abs(direction @ metric @ directions[:, 0]) == pytest.approx(1)


def test_the_networks_give_in_integers_what_they_give_in_floats(poster):
    def through(layers, values):
        for layer in layers:
            outputs = values @ layer[:-1] + layer[-1]
            values = np.maximum(outputs, 0)
        return outputs

    rings = ar.Detector("cpu").inspect(poster).patches
    angles, descriptors = describe(rings.reshape(len(rings), -1))
    patches = (rings - rings.mean((1, 2), keepdims=True)) / np.sqrt(rings.var((1, 2), keepdims=True) + 1)
    turns, spokes = angles / (2 * np.pi) * layout.SPOKES, np.arange(layout.SPOKES)
    votes = through(networks().orientation, patches.reshape(len(rings), -1))
    assert np.mean(votes.argmax(axis=1) == np.rint(turns) % layout.SPOKES) > 0.99
    upright = [
        [np.interp(spokes + turn, spokes, ring, period=layout.SPOKES) for ring in patch]
        for patch, turn in zip(patches, turns, strict=True)
    ]
    expected = through(networks().descriptor, np.reshape(upright, (len(rings), -1)))
    np.testing.assert_allclose(descriptors, expected / np.linalg.norm(expected, axis=1, keepdims=True), atol=2e-3)


def test_following_gives_the_same_whatever_the_layout_of_the_frames(poster, targets):
    def followed(convert):
        with ar.Tracker(targets, CAMERA, "cpu") as tracker:
            return [tracker.process(convert(frame))[0].corners for frame in frames]

    frames = [shoot((poster, pose(x=0.1 + 0.001 * n))) for n in range(8)]
    expected = followed(np.copy)
    for convert in (np.asfortranarray, images.to_grey, images.to_bgra):
        np.testing.assert_allclose(followed(convert), expected, atol=1e-3)


@mock.patch("arfeatures.luma.FEW_THREADS", np.inf)
@given(rng=SEEDS)
def test_any_box_of_a_frame_gets_opencvs_grey(rng):
    frame = rng.integers(0, 256, (rng.integers(1, 9), rng.integers(1, 90), 3), np.uint8)
    top, left = rng.integers(frame.shape[:2]).tolist()
    bottom, right = (rng.integers(1, 70, 2) + np.array([top, left])).tolist()
    expected = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)[top:bottom, left:right]
    np.testing.assert_array_equal(grey_of(frame, (left, top, right, bottom)), expected)


@mock.patch("arfeatures.luma.FEW_THREADS", np.inf)
def test_every_colour_gets_opencvs_grey():
    frame = np.arange(2**24, dtype="<u4").view(np.uint8).reshape(4096, 4096, 4)[..., :3].copy()
    assert np.array_equal(grey_of(frame), cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY))
