import cv2
import numpy as np
import pytest

import arfeatures as ar
from arfeatures import demo
from arfeatures.io.pictures import load
from tests import scenes
from tests.scenes import CAMERA, artwork, corner_error, names, pose, shoot


def follow(tracker, picture, poses, times=None, **options):
    times = np.arange(len(poses)) / 30 if times is None else times
    frames = (shoot((picture, at), seed=n, **options) for n, at in enumerate(poses))
    return [tracker.process(frame, time)[0] for frame, time in zip(frames, times, strict=True)]


def test_no_shake_when_still_and_no_lag_or_overshoot_in_a_pan(targets, poster, backend):
    poses = [pose(x=x) for x in [-0.06] * 40 + list(np.linspace(-0.06, 0.06, 7)) + [0.06] * 8]
    with ar.Tracker(targets, CAMERA, backend) as tracker:
        tracks = follow(tracker, poster, poses)
    assert np.std([track.corners for track in tracks[15:40]], axis=0).max() < 0.008
    assert max(corner_error(track, poster, at) for track, at in zip(tracks, poses, strict=True)) < 0.15
    assert len({track.id for track in tracks}) == 1


def test_a_slow_creep_is_not_held_back(targets, poster):
    poses = [pose(x=2e-5 * n) for n in range(45)]
    assert corner_error(follow(ar.Tracker(targets, CAMERA), poster, poses)[-1], poster, poses[-1]) < 0.15


def test_the_demo_clip_is_followed_without_drift_and_deterministically():
    poster, targets = load(demo.POSTER), ar.compile_targets(demo.POSTER, demo.POSTER_WIDTH)
    first, second = ar.Tracker(targets, CAMERA), ar.Tracker(targets, CAMERA)
    for n, (frame, time) in enumerate(demo.clip()):
        if n % 7 in (2, 3, 4):
            continue  # dropped
        (track,), (twin,), at = first.process(frame, time), second.process(frame, time), demo.pose_at(n / demo.FRAMES)
        assert (
            track.id == 1 and corner_error(track, poster, at) < 0.25 and scenes.degrees_between(track.pose, at) < 0.15
        )
        np.testing.assert_array_equal(track.homography, twin.homography)


@pytest.mark.parametrize(("distance", "tilt", "degrees"), [(1.9, 25, 4), (0.5, 0, 1), (1.2, 2, 4)])
def test_the_pose_does_not_flip_when_far_or_head_on(targets, poster, distance, tilt, degrees):
    poses = [pose(distance, x=0.001 * n, tilt=tilt) for n in range(40)]
    tracks = follow(ar.Tracker(targets, CAMERA), poster, poses, noise=4)
    assert max(scenes.degrees_between(t.pose, at) for t, at in list(zip(tracks, poses, strict=True))[5:]) < degrees


@pytest.mark.parametrize("fov", [30, 45, 70])
def test_the_focal_length_is_learnt_from_tilted_views(targets, poster, fov):
    camera, tracker = ar.Camera.from_fov(fov, (640, 480)), ar.Tracker(targets)
    poses = [pose(20 / fov, tilt=10 + 1.5 * n, axis=3 * n) for n in range(24)]
    last = follow(tracker, poster, poses, camera=camera)[-1]
    assert tracker.camera.matrix[0, 0] == pytest.approx(camera.matrix[0, 0], rel=0.02)
    assert last.pose.translation[2] == pytest.approx(20 / fov, rel=0.02)


def test_lens_distortion_is_honoured(targets, poster):
    camera, at = ar.Camera(CAMERA.matrix, CAMERA.size, [-0.3, 0.1, 0.002, -0.001]), pose(0.4, x=0.07, y=0.03)
    ideal = camera.rays(np.indices((640, 480)).T.reshape(-1, 2)).reshape(480, 640, 2) * CAMERA.matrix[0, 0] + (
        319.5,
        239.5,
    )
    frame = cv2.remap(shoot((poster, at)), ideal.astype(np.float32), None, cv2.INTER_CUBIC)
    tracker = ar.Tracker(targets, camera)
    outline = np.array([[-1, 0.75, 0], [1, 0.75, 0], [1, -0.75, 0], [-1, -0.75, 0]]) * 0.1
    expected = cv2.projectPoints(outline, at.rvec, at.translation, camera.matrix, camera.distortion)[0][:, 0]
    for _ in range(2):
        (track,) = tracker.process(frame)
        np.testing.assert_allclose(track.corners, expected, atol=0.2)
        np.testing.assert_allclose(track.pose.translation, at.translation, atol=3e-4)


def test_loss_is_reported_at_once_with_callbacks(targets, poster):
    events = []
    tracker = ar.Tracker(
        targets, on_found=lambda t: events.append(("found", t.id)), on_lost=lambda t: events.append(("lost", t.id))
    )
    shown, other = shoot((poster, pose())), shoot((artwork(7), pose()))
    assert [len(tracker.process(frame)) for frame in (shown, shown, other, other, shown)] == [1, 1, 0, 0, 1]
    tracker.reset()
    assert events == [("found", 1), ("lost", 1), ("found", 2), ("lost", 2)]


def test_a_lost_target_is_sought_first_where_it_was(targets, poster, monkeypatch):
    tracker, shown = ar.Tracker(targets), shoot((poster, pose()))
    assert tracker.process(shown) and not tracker.process(shoot())
    monkeypatch.setattr(ar.Detector, "detect", lambda *_: pytest.fail("searched the whole frame"))
    assert names(tracker.process(shown)) == ["poster"]


@pytest.mark.parametrize("camera", [CAMERA, None])
def test_the_frame_size_may_change(targets, poster, camera):
    tracker = ar.Tracker(targets, camera)
    for size in [(640, 480), (640, 480), (1280, 960), (320, 240), (640, 480)]:
        scaled = CAMERA.scaled_to(size)
        (track,) = tracker.process(shoot((poster, pose()), camera=scaled))
        assert track.id == 1 and corner_error(track, poster, pose(), scaled) < 0.3
        assert track.pose.translation[2] == pytest.approx(0.45, rel=0.02)


def test_timestamps_may_repeat_or_go_back(targets, poster):
    tracker, poses = ar.Tracker(targets, CAMERA), [pose(x=0.004 * n) for n in range(7)]
    tracks = follow(tracker, poster, poses, [5, 5, 5 + 1e-9, 1, 1.03, 1e9, -4])
    assert all(t.id == 1 and corner_error(t, poster, at) < 0.2 for t, at in zip(tracks, poses, strict=True))
    with pytest.raises(ar.ArFeaturesError, match="timestamp"):
        tracker.process(shoot(), float("nan"))


def test_adding_and_removing_leave_other_tracks_alone(targets, poster):
    frame = shoot((poster, pose(0.6, x=-0.13)), (artwork(1), pose(0.6, x=0.13)))
    tracker = ar.Tracker(targets.without("art"), CAMERA)
    (first,) = tracker.process(frame)
    tracker.add(targets["art"])
    later = [{track.name: track.id for track in tracker.process(frame)} for _ in range(4)]
    assert all(ids["poster"] == first.id for ids in later) and "art" in later[-1]
    tracker.remove("poster")
    assert [track.id for track in tracker.process(frame)] == [later[-1]["art"]]
    tracker.remove("art")
    assert tracker.process(frame) == []


def test_a_copy_that_enters_later_gets_its_own_id(targets, poster):
    tracker, left = ar.Tracker(targets, CAMERA), (poster, pose(0.6, x=-0.13))
    tracker.process(shoot(left))
    both = shoot(left, (poster, pose(0.6, x=0.13)))
    tracks = [tracker.process(both) for _ in range(15)][-1]
    assert {track.id: track.pose.translation[0] > 0 for track in tracks} == {1: False, 2: True}


def test_twenty_targets_at_once():
    pictures, camera = [artwork(seed) for seed in range(40, 60)], ar.Camera.from_fov(45, (1280, 960))
    tracker, seen = ar.Tracker(ar.compile_targets({str(n): p for n, p in enumerate(pictures)}), camera), []
    for n in range(4):
        poses = [pose(1.25, x=0.25 * (i % 5 - 2) + 0.003 * n, y=0.24 * (i // 5 - 1.5), roll=5 * i) for i in range(20)]
        tracks = tracker.process(shoot(*zip(pictures, poses, strict=True), camera=camera))
        assert max(corner_error(t, pictures[int(t.name)], poses[int(t.name)], camera) for t in tracks) < 0.4
        seen.append({track.name: track.id for track in tracks})
    assert len(seen[0]) == 20 and seen[0] == seen[-1]


def test_a_real_video(data, backend):
    folder = data / "videos" / "visp_postcard"
    with ar.Tracker(ar.compile_targets(folder / "target.png", backend=backend), backend=backend) as tracker:
        results = [tracker.process(frame, time) for frame, time in ar.read_timed_frames(folder / "video.mp4")]
    assert len(results) == 161 and all([track.id for track in tracks] == [1] for tracks in results)


def test_a_cover_that_slides_over_most_of_the_target(poster):
    picture = ar.images.resize(poster, (400, 300))
    tracker, at = ar.Tracker(ar.compile_targets({"art": picture}), CAMERA), pose(0.45)
    for n, hidden in enumerate([*range(0, 335, 5), *range(325, 0, -15)]):
        (track,) = tracker.process(shoot((picture, at), seed=n, cover=hidden / 400))
        assert track.id == 1 and corner_error(track, picture, at) < 3, hidden


@pytest.mark.parametrize("arrival", [20, 21, 22])
def test_an_empty_scene_is_hardly_searched_yet_a_new_target_is_found_within_three_frames(
    targets, poster, monkeypatch, arrival
):
    searches, detect = [], ar.Detector.detect
    monkeypatch.setattr(ar.Detector, "detect", lambda *a, **k: searches.append(1) or detect(*a, **k))
    tracker = ar.Tracker(targets, CAMERA)
    assert not any(tracker.process(shoot(seed=n)) for n in range(arrival)) and len(searches) == 4
    assert [tracker.process(shoot((poster, pose(1.6)), seed=n)) for n in range(3)][-1]
