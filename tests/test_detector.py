import cv2
import numpy as np
import pytest
from scipy.spatial import cKDTree

import arfeatures as ar
from arfeatures.detect import layout
from arfeatures.gl.programs import Draw
from arfeatures.gl.surface import Surface
from tests.scenes import artwork, texture_of

FORMS = {"cpu": ("cpu", None), "gl": ("gl", None), "fragment": ("gl", "fragment"), "compute": ("gl", "compute")}


@pytest.fixture(scope="module", params=FORMS)
def detector(request):
    backend, shaders = FORMS[request.param]
    with ar.Detector(backend, shaders=shaders) as opened:
        yield opened


@pytest.mark.parametrize("octave", range(layout.MAX_OCTAVES))
def test_blobs_are_found_within_a_tenth_of_a_pixel_without_bias(detector, octave):
    rng, step, errors = np.random.default_rng(octave), 2**octave, []
    y, x = np.mgrid[: 41 * step + 1, : 43 * step + 2]
    for trial in range(24 if octave < 5 else 10):
        centre, sigma = (20 + rng.random(2)) * step, rng.uniform(1.5, 2.3) * step
        blob = 230 * np.exp(-((x - centre[0]) ** 2 + (y - centre[1]) ** 2) / (2 * sigma**2))
        found = detector.inspect(np.rint(10 + blob if trial % 2 else 245 - blob).astype(np.uint8))
        best = found.features.response.argmax()
        assert found.extrema[best, 3] == octave
        assert found.features.size[best] / 2 == pytest.approx(sigma, rel=0.12)
        errors.append(found.features.xy[best] - centre)
    assert np.linalg.norm(errors, axis=1).max() < 0.1
    assert np.abs(np.mean(errors, axis=0)).max() < 0.02


@pytest.mark.parametrize("detector", ["gl", "fragment", "compute"], indirect=True)
@pytest.mark.parametrize("size", [(640, 480), (333, 257), (1281, 97), (50, 611)])
def test_backends_agree_stage_by_stage(detector, poster, size):
    image = cv2.resize(poster, size, interpolation=cv2.INTER_AREA)
    ours, oracle = detector.inspect(image), ar.Detector("cpu").inspect(image)
    for found, expected in zip(ours.gaussians + ours.differences, oracle.gaussians + oracle.differences, strict=True):
        np.testing.assert_allclose(found, expected, atol=0.05)  # both round to 16 bits
        assert np.std(found - expected) < 0.01
    distance, twin = cKDTree(ours.features.xy).query(oracle.features.xy)
    same, strong = (ours.extrema[twin] == oracle.extrema).all(axis=1), oracle.features.response > 2
    assert len(same) > 50 and same.mean() >= 0.9
    assert same[strong].mean() >= 0.96  # rounding moves the faintest
    assert np.quantile((distance / oracle.features.size)[same & strong], 0.98) < 0.02
    np.testing.assert_allclose(ours.neighbourhoods[twin][same], oracle.neighbourhoods[same], atol=0.1)
    assert np.abs(ours.patches[twin].astype(int) - oracle.patches)[same].mean() < 0.1
    assert np.quantile((ours.features.descriptors[twin] * oracle.features.descriptors).sum(1)[same], 0.02) > 0.99


def test_pyramid_levels_are_gaussian_blurs_of_the_frame(detector, poster):
    grey = cv2.cvtColor(poster, cv2.COLOR_BGR2GRAY)
    for octave, levels in enumerate(detector.inspect(grey).gaussians[:3]):
        for level, found in enumerate(levels):
            sigma = np.sqrt((layout.level_sigma(level) * 2**octave) ** 2 - layout.FRAME_SIGMA**2)
            expected = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), sigma)[:: 2**octave, :: 2**octave]
            assert np.abs(found - expected)[12:-12, 12:-12].mean() < 0.1


def test_neighbourhoods_are_the_pyramids_own_values(detector, poster):
    found = detector.inspect(poster)
    for (x, y, layer, octave), block in zip(found.extrema, found.neighbourhoods, strict=True):
        expected = found.differences[octave][layer - 1 : layer + 2, y - 1 : y + 2, x - 1 : x + 2]
        np.testing.assert_allclose(block, expected, atol=0.06)
        assert expected[1, 1, 1] in (expected.max(), expected.min())
    assert found.localization_source.count("return sample_of(pairs") == layout.PAIRS * len(found.differences)


def test_descriptors_match_across_rotation_and_scale_as_opencv_would_use_them(detector, poster):
    matrix = cv2.getRotationMatrix2D((400, 300), 70, 0.7)
    (first, a), (second, b) = (
        detector.detectAndCompute(i, None) for i in (poster, cv2.warpAffine(poster, matrix, (800, 600)))
    )
    pairs = [(first[m.queryIdx], second[m.trainIdx]) for m in cv2.BFMatcher(cv2.NORM_L2, True).match(a, b)]
    right = [(p, q) for p, q in pairs if np.linalg.norm(matrix @ (*p.pt, 1) - q.pt) < 2]
    assert len(right) > 300 and len(right) > 0.7 * len(pairs)
    assert np.median([(p.angle - q.angle) % 360 for p, q in right]) == pytest.approx(70, abs=1)


def test_edges_and_flat_frames_give_no_features(detector):
    edge = np.zeros((200, 200), np.uint8)
    edge[:, 100:] = 200
    for image in (edge, edge * 0, np.zeros((1, 1), np.uint8), np.zeros((3, 500), np.uint8)):
        assert len(detector.detect(image)) == 0
    assert detector.detectAndCompute(edge, None) == ((), None)


def test_mask_confines_features(detector, poster):
    mask = np.zeros(poster.shape[:2], np.uint8)
    mask[100:400, 200:500] = 255
    xy = detector.detect(poster, mask).xy
    assert len(xy) > 200 and (xy > (190, 90)).all() and (xy < (510, 410)).all()
    with pytest.raises(ar.ArFeaturesError, match="mask's shape"):
        detector.detect(poster, mask[1:])


def test_features_spread_to_the_dim_half():
    image = artwork(3, (800, 600))
    image[:, 400:] //= 8
    features = ar.Detector("cpu", 400).detect(image)
    assert len(features) == 400 and (features.xy[:, 0] > 400).mean() > 0.2


def test_a_frame_size_seen_before_allocates_and_compiles_nothing(host, poster, monkeypatch):
    with ar.Detector(ctx=host) as detector:
        detector.detect(poster)
        for maker in ("texture", "framebuffer", "program", "compute_shader", "buffer", "vertex_array"):
            monkeypatch.setattr(host, maker, lambda *_, **__: pytest.fail("allocated"), raising=False)
        assert len(detector.detect(poster[::-1])) == 1000
        monkeypatch.undo()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [({"backend": "cuda"}, "backend must be"), ({"max_features": 0}, "max_features"), ({"ctx": 3}, "moderngl.Context")],
)
def test_bad_settings_are_named(arguments, cause):
    with pytest.raises(ar.ArFeaturesError, match=cause):
        ar.Detector(**arguments)


def test_given_keypoints_are_described_as_detected_ones_are(detector, poster):
    features = detector.detect(poster)
    keypoints, descriptors = detector.compute(poster, features.keypoints()[::-1] * 2)
    assert np.quantile((descriptors[-1000:][::-1] * features.descriptors).sum(axis=1), 0.03) > 0.99
    assert keypoints[-1].pt == features[0].pt and descriptors.shape == (2000, detector.descriptorSize())
    assert detector.compute(poster, []) == ((), None)
    assert np.isfinite(detector.compute(poster, [cv2.KeyPoint(-9, 9e3, 0.1), cv2.KeyPoint(5, 5, 9e3)])[1]).all()
    assert (cv2.drawKeypoints(poster, features, None) != poster).any(axis=2).sum() > 10_000


def test_opencvs_keypoints_match_by_our_descriptors(poster):
    detector, turned = ar.Detector(), np.rot90(poster).copy()
    (first, a), (second, b) = (detector.compute(i, cv2.ORB_create(nlevels=2).detect(i)) for i in (poster, turned))
    pairs = [
        (first[m.queryIdx].pt, second[m.trainIdx].pt) for m in cv2.BFMatcher(detector.defaultNorm(), True).match(a, b)
    ]
    assert sum(np.hypot(y - u, 799 - x - v) < 3 for (x, y), (u, v) in pairs) > 0.8 * len(pairs) > 200


def test_a_frame_takes_few_draws_and_two_small_readbacks(host, poster, monkeypatch):
    draws, reads, run, read = [], [], Draw.run, Surface.read
    with ar.Detector(ctx=host, shaders="fragment") as detector:
        monkeypatch.setattr(Draw, "run", lambda draw: draws.append(run(draw)))
        monkeypatch.setattr(Surface, "read", lambda *arguments: reads.append(read(*arguments)) or reads[-1])
        assert len(detector.detect(texture_of(host, cv2.resize(poster, (1920, 1080))))) == 1000
    assert len(draws) <= 32 and len(reads) == 2 and sum(values.nbytes for values in reads) <= 128_000
