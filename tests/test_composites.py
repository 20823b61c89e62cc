"""Layers, and inserts that look as if they had been filmed."""

import itertools

import av
import cv2
import numpy as np
import pytest
from PIL import Image

import arfeatures as ar
from arfeatures.render import synthetic
from tests.scenes import CAMERA, artwork, pose, shoot
from tests.test_render import RED, pixel

pytestmark = pytest.mark.gl
AT = pose(0.4, tilt=0, roll=0)


def composite(targets, frame, content, natural=True, **more):
    tracks = ar.Tracker(targets, CAMERA).locate(frame)
    with ar.Compositor(natural=natural) as compositor:
        compositor.place(content)
        return compositor.render(frame, tracks, **more), tracks[0]


@pytest.mark.parametrize(
    ("fit", "expected"), [("contain", (0.06, 0.06)), ("stretch", (0.1, 0.06)), ("cover", (0.1, 0.06))]
)
def test_a_layer_has_its_place_size_and_shape(targets, poster, fit, expected):
    disc = cv2.circle(np.zeros((200, 200, 4), np.uint8), (100, 100), 100, (255, 0, 255, 255), -1)
    layer = ar.Layer(disc, offset=(0.25, 0.5), size=(0.5, 0.4), fit=fit)
    result, track = composite(targets, shoot((poster, AT)), [RED, layer], natural=False)
    rows, columns = np.nonzero((result == (255, 0, 255)).all(axis=2))
    corners = track.project([[0.05 + side * expected[0] / 2, 0.075 - side * expected[1] / 2, 0] for side in (-1, 1)])
    np.testing.assert_allclose([[columns.min(), rows.min()], [columns.max(), rows.max()]], corners, atol=4)
    assert pixel(result, track, -0.05, 0, 0).tolist() == [0, 0, 255]


@pytest.mark.parametrize("arguments", [{"fit": "zoom"}, {"size": 0}, {"size": (1, 2, 3)}, {"offset": 1}])
def test_a_bad_layer_is_named(arguments):
    with pytest.raises(ar.ArFeaturesError, match=next(iter(arguments))):
        ar.Layer(RED, **arguments)


def test_an_insert_takes_on_light_shadow_blur_and_grain(targets, poster):
    def filmed(picture):
        shadow = cv2.GaussianBlur(np.where(np.indices((480, 640))[1] < 300, 0.5, 1.0), (0, 0), 8)[..., None]
        lit = cv2.GaussianBlur(shoot((picture, AT), noise=0), (0, 0), 2, sigmaY=0.8) * shadow * (0.6, 0.8, 0.9)
        return synthetic.expose(lit.astype(np.uint8), np.random.default_rng(0), noise=3)

    new, within = artwork(4), np.s_[140:340, 185:455]
    natural, pasted = (composite(targets, filmed(poster), new, natural)[0] for natural in (True, False))
    smoothed = [cv2.blur(each.astype(float), (3, 3))[within] for each in (filmed(new), natural, pasted)]
    assert np.abs(smoothed[1] - smoothed[0]).mean() < 5 < 30 < np.abs(smoothed[2] - smoothed[0]).mean()
    grey = composite(targets, filmed(poster), np.full((9, 9), 128, np.uint8))[0][200:280, 380:440, 1]
    assert np.diff(grey.astype(float)).std() / 2**0.5 == pytest.approx(3, rel=0.3)


def test_no_rim_of_the_print_is_left(targets, poster):
    frame = cv2.GaussianBlur(shoot((poster // 4 + 190, pose(0.4, tilt=20, roll=10)), ground=0, noise=0), (0, 0), 1.2)
    assert composite(targets, frame, np.zeros((9, 9), np.uint8), natural=False)[0].max() < 25


def test_a_shadow_is_no_cover(targets, poster):
    frame = shoot((poster, AT))
    frame[:, 250:330] //= 2
    assert ar.occlusion_mask(frame, ar.Tracker(targets, CAMERA).locate(frame)).mean() < 0.5


def test_nothing_is_hidden_on_a_real_screen(data):
    folder = data / "videos/encantar_screen"
    with ar.Tracker(ar.compile_targets(folder / "target.png")) as tracker:
        for frame in itertools.islice(ar.read_frames(folder / "video.mp4"), 0, 120, 6):
            tracks = tracker.process(frame)
            assert np.count_nonzero(ar.occlusion_mask(frame, tracks)) <= 0.005 * sum(
                t.windows["pixels"][0] for t in tracks
            )
    assert tracks


@pytest.mark.parametrize(
    ("name", "codec", "layout"),
    [
        ("a.mov", "prores_ks", "yuva444p10le"),
        ("a.webm", "libvpx-vp9", "yuva420p"),
        ("a.gif", "", ""),
        ("a.png", "", ""),
    ],
)
def test_moving_pictures_keep_their_alpha(targets, poster, tmp_path, name, codec, layout):
    halves = np.zeros((2, 32, 32, 4), np.uint8)
    halves[0, :, :16] = halves[1, :, 16:] = 255, 0, 0, 255
    if codec:
        with av.open(tmp_path / name, "w") as container:
            stream = container.add_stream(codec, 10, width=32, height=32, pix_fmt=layout)
            for frame in [*(av.VideoFrame.from_ndarray(half, "rgba") for half in halves), None]:
                container.mux(stream.encode(frame))
    else:
        first, second = map(Image.fromarray, halves)
        first.save(tmp_path / name, save_all=True, append_images=[second], duration=100, disposal=2 * (name == "a.gif"))
    frame = shoot((poster, AT))
    (track,) = ar.Tracker(targets, CAMERA).locate(frame)
    with ar.Compositor(natural=False) as compositor:
        compositor.place(tmp_path / name)
        for time, side in ((0, -1), (0.11, 1), (0.19, 1), (0.21, -1)):
            result = compositor.render(frame, [track], timestamp=time)
            np.testing.assert_allclose(pixel(result, track, 0.06 * side, 0, 0), (0, 0, 255), atol=12)
            np.testing.assert_allclose(*(pixel(each, track, -0.06 * side, 0, 0) for each in (result, frame)), atol=3)
