import cv2
import numpy as np
import pytest

import arfeatures as ar
from arfeatures import geometry
from tests import scenes
from tests.scenes import CAMERA, artwork, corner_error, names, pose, shoot


@pytest.fixture(scope="module", params=["cpu", "gl"])
def tracker(request, targets):
    with ar.Tracker(targets, CAMERA, request.param) as opened:
        yield opened


@pytest.mark.parametrize("roll", [15, 140, 260])
@pytest.mark.parametrize(
    ("at", "exposure", "pixels"),
    [
        ({}, {}, 0.15),
        ({"distance": 2.0}, {}, 0.5),
        ({"tilt": 75}, {}, 0.5),
        ({}, {"gain": 0.1, "noise": 3}, 0.8),
    ],
    ids=["easy", "far", "steep", "dark"],
)
def test_hard_views(tracker, poster, at, exposure, pixels, roll):
    at = pose(roll=roll, axis=2 * roll, **at)
    (track,) = tracker.locate(shoot((poster, at), **exposure))
    assert track.name == "poster" and corner_error(track, poster, at) < pixels


@pytest.mark.parametrize("roll", [15, 140, 260])
def test_a_close_up_is_exact_all_over_the_frame(tracker, poster, roll):
    at = pose(roll=roll, axis=2 * roll, distance=0.08)
    (track,) = tracker.locate(shoot((poster, at)))
    seen = geometry.outer_corners(scenes.CAMERA.size)
    shown = geometry.transform(np.linalg.inv(scenes.truth(poster, at, scenes.CAMERA)), seen)
    assert np.linalg.norm(geometry.transform(track.homography, shown) - seen, axis=1).max() < 0.75


def test_motion_blur(tracker, poster):
    (track,) = tracker.locate(cv2.blur(shoot((poster, pose())), (19, 1)))
    assert corner_error(track, poster, pose()) < 1


def test_cover_lowers_confidence_but_not_much_else(tracker, poster):
    (hidden,), (whole,) = (tracker.locate(shoot((poster, pose(0.35)), cover=cover)) for cover in (0.7, 0))
    assert corner_error(hidden, poster, pose(0.35)) < 1
    assert 0.2 < hidden.confidence < 0.7 and whole.confidence > 0.9


def test_other_pictures_are_not_reported(tracker, poster):
    for picture in (poster[:, ::-1], 255 - poster, *(artwork(seed) for seed in range(20, 35))):
        assert tracker.locate(shoot((np.ascontiguousarray(picture), pose(0.35)))) == []


def test_homography_corners_and_pose_are_one_estimate(tracker, poster):
    at = pose(x=0.05, y=-0.02)
    (track,) = tracker.locate(shoot((poster, at)))
    outline = np.array([[-1, 0.75, 0], [1, 0.75, 0], [1, -0.75, 0], [-1, -0.75, 0]]) * 0.1
    by_pose = cv2.projectPoints(outline, track.pose.rvec, track.pose.translation, CAMERA.matrix, None)[0][:, 0]
    np.testing.assert_allclose(geometry.transform(track.homography, geometry.outer_corners((800, 600))), track.corners)
    np.testing.assert_allclose(track.project(outline), track.corners)
    np.testing.assert_allclose(by_pose, track.corners, atol=0.03)
    np.testing.assert_allclose(track.pose.translation, at.translation, atol=2e-4)
    assert scenes.degrees_between(track.pose, at) < 0.1


def test_two_copies_and_another_target(tracker, poster):
    tracks = tracker.locate(
        shoot((poster, pose(0.8, x=-0.25)), (poster, pose(0.8, roll=80)), (artwork(1), pose(0.8, x=0.25)))
    )
    assert names(tracks) == ["art", "poster", "poster"] and len({track.id for track in tracks}) == 3
    assert [track.confidence for track in tracks] == sorted((track.confidence for track in tracks), reverse=True)


def test_a_pattern_is_never_found_a_repeat_out_of_place():
    board = cv2.cvtColor(((np.indices((450, 600)) // 50).sum(axis=0) % 2 * 255).astype(np.uint8), cv2.COLOR_GRAY2BGR)
    tracker = ar.Tracker(ar.compile_targets({"board": board}), CAMERA)
    poses = [pose(0.1 + 0.04 * n, roll=47 * n, axis=80 * n) for n in range(16)]
    errors = [corner_error(track, board, at) for at in poses for track in tracker.locate(shoot((board, at)))]
    assert len(errors) >= 6 and max(errors) < 2
    for n, at in enumerate(poses[3:]):
        shown = np.dstack([board, np.full(board.shape[:2], 255, np.uint8)])
        np.rot90(shown, n)[:150] = 0
        assert all(corner_error(track, board, at) < 2 for track in tracker.locate(shoot((shown, at))))


def test_lines_of_lettering_are_not_taken_for_a_pattern():
    sign = np.full((600, 450, 3), 255, np.uint8)
    for line, words in enumerate(("Open daily for", "Open late for", "soup and bread")):
        cv2.putText(sign, words, (150, 250 + 36 * line), cv2.FONT_HERSHEY_SIMPLEX, 0.9, (0, 0, 0), 2, cv2.LINE_AA)
    tracker = ar.Tracker(ar.compile_targets({"sign": sign}), CAMERA)
    for at in (pose(0.45 + 0.02 * n, roll=47 * n, axis=80 * n) for n in range(12)):
        (track,) = tracker.locate(shoot((sign, at)))
        assert corner_error(track, sign, at) < 2


def test_two_hundred_targets_of_all_shapes():
    pictures = {f"art{seed}": artwork(seed, [(160, 240), (240, 160), (200, 200)][seed % 3]) for seed in range(200)}
    tracker = ar.Tracker(ar.compile_targets(pictures, backend="cpu"), CAMERA)
    for name in ("art0", "art1", "art2", "art101", "art199"):
        (track,) = tracker.locate(shoot((pictures[name], pose(0.6))))
        assert track.name == name and corner_error(track, pictures[name], pose(0.6)) < 0.5


def test_published_homographies(data, backend):
    for folder in sorted(data.glob("pairs/*")):
        with ar.Tracker(ar.compile_targets(folder / "1.png"), backend=backend) as tracker:
            (track,) = tracker.locate(folder / "5.png")
        points = geometry.outer_corners(track.target.size) / 2 + np.array(track.target.size) / 4
        expected = geometry.transform(np.loadtxt(folder / "H_1_5"), points)
        assert np.abs(geometry.transform(track.homography, points) - expected).max() < 3, folder


def test_awkward_frames_get_an_answer_and_leave_the_tracker_working(tracker, poster):
    frame, noise = shoot((poster, pose())), np.random.default_rng(0).integers(0, 256, (480, 640), np.uint8)
    read_only = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
    read_only.flags.writeable = False
    for step in (tracker.locate, tracker.process):
        for empty in (frame * 0, noise, np.zeros((3, 4), np.uint8)):
            assert step(empty) == []
        for bad in (frame * np.nan, np.zeros((1, 1), np.uint8)):  # the second is not of the camera's shape
            with pytest.raises(ar.ArFeaturesError):
                step(bad)
        for same in (read_only, frame / 255, np.repeat(frame, 2, axis=1)[:, ::2], frame):
            assert corner_error(*step(same), poster, pose()) < 0.2


def test_frames_from_one_pixel_to_8k(targets, poster):
    tracker, large = ar.Tracker(targets), np.full((4320, 7680), 90, np.uint8)
    large[2000:2600, 5000:5800] = cv2.cvtColor(poster, cv2.COLOR_BGR2GRAY)
    for _ in range(2):
        assert tracker.process(np.zeros((1, 1), np.uint8)) == tracker.process(np.zeros((2, 30_000), np.uint8)) == []
        np.testing.assert_allclose(tracker.process(large)[0].corners[0], (4999.5, 1999.5), atol=0.1)
