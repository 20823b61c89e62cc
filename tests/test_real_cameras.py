"""Bent paper, lenses, shutters and focal lengths that the tracker is not told of; and calibration."""

import io
import itertools
import json

import cv2
import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image
from scipy.spatial.transform import Rotation

import arfeatures as ar
from benchmarks import things
from benchmarks.field import BARREL, calibration_poses, film_of, ray_error, swaying
from benchmarks.scenes import dealer
from benchmarks.things import Film
from tests.scenes import CAMERA, artwork, corner_error, degrees_between, pose, shoot
from tests.test_cli import run

MATRIX = np.array([[470.0, 0, 328], [0, 466, 233], [0, 0, 1]])
WIDE, FISHEYE = (
    ar.Camera(MATRIX, (640, 480), BARREL),
    ar.Camera(MATRIX * [[0.6, 1, 1], [1, 0.6, 1], [1, 1, 1]], (640, 480), [-0.05, 0.01, 0, 0], fisheye=True),
)


def followed(film, count, camera=CAMERA):
    tracker = ar.Tracker(film.thing.compiled(), camera)
    tracks = [track for n in range(count) for track in tracker.process(film.frame(n))]
    assert [track.id for track in tracks] == [1] * count
    return tracks, tracker


@pytest.mark.parametrize(("kind", "pixels", "degrees"), [("bent", 0.5, 1), ("lens", 0.3, 0.5), ("shutter", 0.5, 1.5)])
def test_what_the_tracker_is_not_told_is_learnt(kind, pixels, degrees):
    film = film_of(kind, lambda size: artwork(4, size), CAMERA, 0.3)
    tracks, tracker = followed(film, 40)
    assert max(film.error(track, n) for n, track in enumerate(tracks)) < 5
    assert np.median([film.error(track, n) for n, track in enumerate(tracks)][20:]) < pixels
    assert np.median([degrees_between(track.pose, film.path(n)) for n, track in enumerate(tracks)][20:]) < degrees
    if kind == "lens":
        assert tracker.camera.distortion[0] == pytest.approx(-0.35, abs=0.03)
    else:
        assert tracker.camera.distortion is None


def test_a_page_that_bends_and_flattens_is_followed(poster):
    tracker = ar.Tracker(things.sheet(poster).compiled(), CAMERA)
    for n in range(45):
        film = Film(things.sheet(poster, 1.5 * np.sin(min(n / 30, 1) * np.pi), 0.3), swaying(0.1), CAMERA)
        (track,) = tracker.process(film.frame(n))
        assert track.id == 1 and film.error(track, n) < 1.5
    assert film.error(track, n) < 0.1 and not len(track.model.bend)


@pytest.mark.parametrize("number", range(4))
def test_a_bent_photograph_is_not_taken_for_stripes_that_slide(data, number):
    art = dealer(rng := np.random.default_rng([1, number, *b"bent"]))
    film = film_of("bent", art, CAMERA, rng.random())
    assert film.error(*ar.Tracker(film.thing.compiled(), CAMERA).locate(film.frame(12)), 12) < 2


def test_the_compositor_follows_a_bend_and_a_lens(poster):
    new = cv2.GaussianBlur(artwork(8, (800, 600)), (0, 0), 3)
    for bend, camera in ((1.3, CAMERA), (0, FISHEYE)):
        film = Film(things.sheet(poster, bend), swaying(0.1, 0.33), camera)
        tracks, _ = followed(film, 3, camera)
        with ar.Compositor() as compositor:
            compositor.place(new)
            composite = compositor.render(film.frame(2), tracks[-1:])
        differs = cv2.absdiff(composite, film._replace(thing=things.sheet(new, bend)).frame(2)).max(axis=2) > 30
        assert not cv2.erode(np.uint8(differs), np.ones((4, 4))).any()  # an insert bleeds over the original's edge


def test_a_stretched_print_keeps_its_distance(poster):
    plain, stretched = (
        followed(Film(things.sheet(poster, stretch=each), swaying(0.2), CAMERA), 30, None)[0] for each in (1, 1.02)
    )
    ratios = [b.pose.translation[2] / a.pose.translation[2] for a, b in zip(plain, stretched, strict=True)]
    assert np.abs(np.subtract(ratios, 1)).max() < 0.06


def test_a_zoom_is_followed_gradually_and_its_doubt_is_shown(targets, poster):
    tracker, focals, errors = ar.Tracker(targets), [], []
    for n in range(70):
        camera = ar.Camera.from_focal(np.interp(n, (20, 35), (520, 760)), (640, 480))
        (track,) = tracker.process(shoot((poster, pose(0.45, tilt=30, axis=8 * n)), camera=camera))
        focals, errors = [*focals, track.camera.matrix[0, 0]], [*errors, track.camera.focal_error]
    assert focals[19] == pytest.approx(520, rel=0.03) and focals[-1] == pytest.approx(760, rel=0.03)
    assert np.abs(np.diff(np.log(focals))).max() < 0.05 and errors[19] < errors[0] / 2


def test_distance_times_size_is_steady_in_real_videos(data):
    for folder in sorted(data.glob("videos/*")):
        with ar.Tracker(ar.compile_targets({"t": next(folder.glob("target.*"))})) as tracker:
            frames = itertools.islice(ar.read_timed_frames(next(folder.glob("video.*"))), 150)
            tracks = [tracker.process(*each) for each in frames]
        products = [track.pose.translation[2] * _size(track) for (track,) in filter(None, tracks)]
        assert np.abs(np.diff(np.log(products))).max() < 0.05, folder.name


def _size(track):
    """Pixels per unit at the centre, along the direction that is not foreshortened."""
    centre, *ahead = track.project([[0, 0, 0], [1e-3, 0, 0], [0, 1e-3, 0]])
    return np.linalg.norm(ahead - centre, 2)


def test_a_stills_exif_gives_its_focal_length(targets, poster):
    camera, at = ar.Camera.from_focal(52 / 43.27 * 800, (640, 480)), pose(0.7, tilt=0)
    exif, photo = Image.Exif(), io.BytesIO()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 52
    Image.fromarray(shoot((poster, at), camera=camera)[..., ::-1]).save(photo, "JPEG", quality=95, exif=exif)
    (track,) = ar.Tracker(targets).locate(photo.getvalue())
    assert track.pose.translation[2] == pytest.approx(0.7, rel=0.02)


@pytest.mark.parametrize("quarters", [1, 3])
def test_a_phone_that_is_turned_keeps_its_camera_and_its_track(poster, quarters):
    film = Film(things.sheet(poster), swaying(0.1, 0.4), WIDE)
    _, tracker = followed(film, 3, WIDE)
    for n, turns in enumerate([quarters] * 3 + [0] * 2, 3):
        (track,) = tracker.process(np.rot90(film.frame(n), -turns))
        turn = ar.Pose(cv2.Rodrigues(np.array([0, 0, turns * np.pi / 2]))[0], np.zeros(3))
        assert track.id == 1 and degrees_between(track.pose, turn @ film.path(n)) < 0.2
        np.testing.assert_allclose(track.pose.translation, (turn @ film.path(n)).translation, atol=5e-4)


@pytest.mark.parametrize("true", [WIDE, FISHEYE], ids=["pinhole", "fisheye"])
def test_calibrating_from_a_picture(poster, true, tmp_path):
    poses = calibration_poses(24, true, 0)
    film = Film(things.sheet(poster), lambda n: poses[round(n)], true)
    (tmp_path / "views").mkdir()
    for n in range(len(poses)):
        cv2.imwrite(str(tmp_path / f"views/{n}.bmp"), film.frame(n))
    film.thing.compiled().save(tmp_path / "poster.arf")
    done = run(
        "calibrate",
        tmp_path / "poster.arf",
        tmp_path / "views",
        "-o",
        tmp_path / "c.yml",
        *["--fisheye"] * true.fisheye,
    )
    camera = ar.Camera.load(tmp_path / "c.yml")
    assert "The error is 0." in done.output and camera.fisheye == true.fisheye
    np.testing.assert_allclose(camera.matrix.diagonal(), true.matrix.diagonal(), rtol=0.005)
    assert ray_error(camera, true) < 1.5
    assert film.error(*ar.Tracker(film.thing.compiled(), camera).locate(film.frame(0)), 0) < 0.2


def test_calibrating_says_which_views_are_lacking(targets, poster):
    frames = [shoot((poster, pose(0.6, x=0.02 * n - 0.15, tilt=3))) for n in range(6)]
    advice = " ".join(ar.calibrate(targets, frames).report.advice)
    assert "right" in advice and "Tilt the target" in advice
    with pytest.raises(ar.ArFeaturesError, match="at least 3 different views"):
        ar.calibrate(targets, [frames[0]] * 9)


def test_a_saved_camera_is_read_by_opencv_and_as_ros_reads_it(tmp_path):
    WIDE.save(path := tmp_path / "camera.yml")
    storage, ros = cv2.FileStorage(str(path), cv2.FILE_STORAGE_READ), yaml.load(path.read_text(), yaml.BaseLoader)
    np.testing.assert_array_equal(storage.getNode("camera_matrix").mat(), MATRIX)
    np.testing.assert_array_equal(storage.getNode("distortion_coefficients").mat().ravel(), BARREL)
    assert (ros["distortion_model"], ros["image_width"], len(ros["projection_matrix"]["data"])) == (
        "plumb_bob",
        "640",
        12,
    )


@given(st.lists(st.floats(-4, 4), min_size=6, max_size=6))
def test_quaternion_and_inverse(values):
    turn = Rotation.from_rotvec(values[:3])
    at = ar.Pose(turn.as_matrix(), np.array(values[3:]))
    assert abs(at.quaternion @ turn.as_quat()) == pytest.approx(1) and at.quaternion[3] >= 0
    np.testing.assert_allclose((at.inverse() @ at).gl_matrix, np.diag([1, -1, -1, 1]), atol=1e-9)


@pytest.mark.parametrize("distance", [0.45, 1.0])
def test_the_covariance_is_that_of_the_real_scatter(targets, poster, distance):
    tracker, at = ar.Tracker(targets, CAMERA), pose(distance, tilt=30)
    poses = [tracker.locate(shoot((poster, at), seed=n, noise=6))[0].pose for n in range(30)]
    for side, true in ((poses, at), ([each.inverse() for each in poses], at.inverse())):
        errors = [[*each.translation, *cv2.Rodrigues(each.rotation @ true.rotation.T)[0][:, 0]] for each in side]
        ratios = np.std(errors, axis=0) / np.sqrt(np.mean([each.covariance for each in side], axis=0).diagonal())
        assert ratios.min() > 0.4 and ratios.max() < 2


def test_a_track_in_plain_json(targets, poster):
    (track,) = ar.Tracker(targets, CAMERA).locate(shoot((poster, pose())))
    plain = json.loads(json.dumps(track.to_dict()))
    assert (
        plain == track.to_dict()
        and plain["corners"] == track.corners.tolist()
        and corner_error(track, poster, pose()) < 0.2
    )
