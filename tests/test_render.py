import dataclasses

import cv2
import numpy as np
import pytest
import trimesh
from PIL import Image

import arfeatures as ar
from arfeatures.render import stage, synthetic
from tests import scenes
from tests.scenes import CAMERA, artwork, pose, shoot, texture_of

AT = pose(0.4, tilt=35)
RED = np.full((8, 8, 3), (0, 0, 255), np.uint8)


@pytest.fixture(scope="module")
def seen(targets, poster):
    frame = shoot((poster, AT))
    return frame, ar.Tracker(targets, CAMERA).locate(frame)


def third_frame(render):
    """State left over from one frame must not spoil the next."""
    return lambda *arguments, **named: [render(*arguments, **named) for _ in range(3)][-1]


@pytest.fixture(params=[False, True], ids=["plain", "multisampled"])
def compositor(request, monkeypatch):
    monkeypatch.setattr(stage, "is_hardware", lambda _: request.param)
    with ar.Compositor(natural=False) as opened:
        monkeypatch.setattr(opened, "render", third_frame(opened.render))
        yield opened


def pixel(image, track, *point):
    x, y = np.rint(track.project(np.array([point]))[0]).astype(int)
    return image[y, x].astype(int)


def test_drawing_on_an_array(seen):
    frame, (track,) = seen
    drawn, axes = ar.draw(frame.copy(), [track]), frame.copy()
    ar.draw_axes(axes, track)
    blue, green, red = pixel(drawn, track, 0.03, 0, 0.06)
    assert (pixel(drawn, track, 0, 0, 0.06) == pixel(frame, track, 0, 0, 0.06)).all()
    assert red > green > blue and pixel(drawn, track, 0.1, 0, 0).tolist() == [90, 235, 70]
    assert [pixel(axes, track, *point).argmax() for point in 0.06 * np.eye(3)] == [2, 1, 0]
    assert (drawn[-30:] == frame[-30:]).all()
    with pytest.raises(ar.ArFeaturesError, match="contiguous"):
        ar.draw(frame[:, ::-1], [track])


def test_names_in_one_place_do_not_cover_each_other(seen):
    white, (track,) = np.full((480, 640, 3), 255, np.uint8), seen[1]
    plates = [(ar.draw(white.copy(), [track] * count) == 63).all(axis=2).sum() for count in (1, 3)]
    assert plates[1] == pytest.approx(3 * plates[0], rel=0.1)


def test_a_picture_lands_exactly_on_the_target(compositor, seen, targets):
    frame, tracks = seen
    compositor.place(RED)
    compositor.place(artwork(1), on="poster")
    (found,) = ar.Tracker(targets, CAMERA).locate(compositor.render(frame, tracks))
    assert found.name == "art" and np.abs(found.corners - tracks[0].corners).max() < 0.3
    np.testing.assert_array_equal(compositor.render(frame, []), frame)


def test_content_follows_the_lens(compositor, seen, targets):
    camera = ar.Camera(CAMERA.matrix, CAMERA.size, [-0.3, 0.1, 0.01, -0.01])
    tracker, (track,) = ar.Tracker(targets, camera), seen[1]
    compositor.place(artwork(1))
    (found,) = tracker.locate(
        compositor.render(seen[0], [dataclasses.replace(track, model=track.model._replace(lens=camera.lens))])
    )
    np.testing.assert_allclose(found.pose.translation, track.pose.translation, atol=5e-4)


def test_content_is_mirrored_with_the_frame(compositor, seen, targets):
    frame, tracks = seen
    compositor.place(artwork(1))
    flipped = frame[:, ::-1]
    mirrored = compositor.render(flipped, ar.Tracker(targets, CAMERA, mirrored=True).locate(flipped))
    assert np.abs(mirrored[:, ::-1].astype(int) - compositor.render(frame, tracks)).mean() < 0.3


def test_transparency_and_masks(compositor, seen):
    frame, (track,) = seen
    compositor.place(np.dstack([RED, np.full((8, 8), 128, np.uint8)]))
    mask = np.zeros((48, 64), bool)
    mask[:, :32] = True
    result = compositor.render(frame, [track], mask)
    np.testing.assert_array_equal(result[:, :320], frame[:, :320])
    np.testing.assert_allclose(
        pixel(result, track, 0.05, 0, 0), (pixel(frame, track, 0.05, 0, 0) + RED[0, 0]) / 2, atol=2
    )


@pytest.mark.parametrize("gain", [1.0, 0.4])
def test_a_hand_passes_in_front(compositor, targets, poster, gain):
    hand = cv2.ellipse(np.zeros((480, 640), np.uint8), (370, 330), (45, 130), 10, 0, 360, 255, -1) > 0
    frame = np.where(hand[..., None], np.uint8([130, 160, 215]), shoot((poster, AT), noise=0))
    frame = synthetic.expose(frame, np.random.default_rng(0), gain)
    tracks = ar.Tracker(targets, CAMERA).locate(frame)
    compositor.place(RED)
    whole, behind = ((compositor.render(frame, tracks, how) == RED[0, 0]).all(axis=2) for how in (None, "auto"))
    assert behind[whole & hand].mean() < 0.05 and behind[whole & ~hand].mean() > 0.92


def test_a_video_plays_by_timestamps_and_loops(compositor, seen, tmp_path):
    with ar.VideoWriter(tmp_path / "greys.mp4") as writer:
        for n in range(6):
            writer.write(np.full((32, 32), 40 * n, np.uint8))
    compositor.place(tmp_path / "greys.mp4")
    shades = [pixel(compositor.render(*seen, timestamp=9 + n / 15), seen[1][0], 0, 0, 0)[0] for n in range(5)]
    np.testing.assert_allclose(shades, [0, 80, 160, 0, 80], atol=4)


@pytest.mark.parametrize("suffix", ["glb", "gltf", "obj"])
def test_a_lit_model_stands_on_the_target(compositor, seen, tmp_path, suffix):
    box, (frame, (track,)) = trimesh.creation.box((1, 2, 1)), seen
    material = trimesh.visual.material.SimpleMaterial(Image.new("RGB", (4, 4), (0, 0, 250)), diffuse=(255, 255, 255))
    box.visual = trimesh.visual.TextureVisuals(np.full((8, 2), 0.5), material)
    box.export(tmp_path / f"tower.{suffix}")
    compositor.place(tmp_path / f"tower.{suffix}")
    result = compositor.render(frame, [track])
    blue = result[(result[..., 1:] == 0).all(axis=2) & (result != frame).any(axis=2), 0]
    corners = [(x, y, z) for x in (-0.0225, 0.0225) for y in (-0.0225, 0.0225) for z in (0, 0.09)]
    assert len(blue) == pytest.approx(cv2.contourArea(cv2.convexHull(track.project(corners).astype("f4"))), rel=0.05)
    assert np.ptp(np.quantile(blue, [0.1, 0.9])) > 20
    assert pixel(result, track, 0, 0, 0.09)[0] == pytest.approx(
        250 * (0.45 + 0.55 * AT.rotation[:, 2] @ (-0.45, -0.6, -0.66)), abs=3
    )


def test_bad_content_is_named(compositor, tmp_path):
    for name, cause in (("a.glb", "not a readable"), ("a.mp4", "not a video"), ("a.png", "not an image")):
        (tmp_path / name).write_text("nothing of the kind")
        with pytest.raises(ar.ArFeaturesError, match=cause):
            compositor.place(tmp_path / name)


@pytest.mark.parametrize("bottom_up", [False, True])
def test_textures_and_windows_show_what_arrays_do(host, compositor, seen, bottom_up):
    (frame, tracks), mask = seen, np.zeros((480, 640, 3), np.uint8)
    mask[:220] = 255
    compositor.place(artwork(1))
    expected = compositor.render(frame, tracks, mask)
    texture, masking, window = (
        *(texture_of(host, i, 3, bottom_up) for i in (frame, mask)),
        host.simple_framebuffer((640, 480)),
    )
    with ar.Compositor(host, bottom_up=bottom_up, natural=False) as hosted:
        hosted.place(artwork(1))
        rows = np.frombuffer(hosted.render_texture(texture, tracks, masking).read(), "u1").reshape(480, 640, 4)
        hosted.render_to(window, frame, tracks, mask)
        assert (
            np.abs(hosted.render(texture, tracks, "auto").astype(int) - compositor.render(frame, tracks)).mean() < 0.5
        )
    shown = np.frombuffer(window.read(), "u1").reshape(480, 640, 3)[::-1, :, ::-1]
    for result in (rows[:: -1 if bottom_up else 1, :, 2::-1], shown):
        assert np.abs(result.astype(int) - expected).mean() < 0.2


def test_results_display_in_jupyter_with_names_escaped(poster):
    targets = ar.compile_targets({"<script>": poster})
    (track,), detector = ar.Tracker(targets).locate(scenes.shoot((poster, AT))), ar.Detector()
    for named in (
        targets,
        targets["<script>"],
        track,
        ar.Tracker(targets).locate(poster),
        ar.Tracker(targets).explain(poster),
    ):
        assert "&lt;script&gt;" in named._repr_html_() and "<script" not in named._repr_html_()
    for result in (
        detector.detect(poster),
        detector.inspect(poster),
        detector.inspect(poster * 0),
        track,
        ar.draw(poster.copy(), []),
    ):
        assert '<img src="data:image/jpeg' in result._repr_html_()
