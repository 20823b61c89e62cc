"""What a finished clip needs: its sound, its first frames, and a target from the clip itself."""

import json

import av
import numpy as np
import pytest

import arfeatures as ar
from arfeatures import demo
from tests.scenes import CAMERA, pose, shoot, truth
from tests.test_cli import folder, run  # noqa: F401


def beeping_film(path, frames, codec):
    """Silent but for a tone from 0.2 to 0.3 s."""
    seconds = np.arange(44100 * len(frames) // 30) / 44100
    samples = (9000 * np.sin(6000 * seconds) * (np.abs(seconds - 0.25) < 0.05)).astype(np.int16)
    with av.open(path, "w") as container:
        pictures = container.add_stream("libx264", 30, width=640, height=480)
        sound = container.add_stream(codec, 44100, layout="mono")
        tone = av.AudioFrame.from_ndarray(samples[None], "s16", "mono")
        tone.sample_rate, tone.pts = 44100, 0
        for stream, items in ((pictures, [av.VideoFrame.from_ndarray(f, "bgr24") for f in frames]), (sound, [tone])):
            for item in [*items, None]:
                container.mux(stream.encode(item))


def beep_of(path):
    with av.open(path) as container:
        frames = list(container.decode(audio=0))
    loud = np.flatnonzero(np.abs(np.concatenate([frame.to_ndarray()[0] for frame in frames])) > 0.1)
    return frames[0].time + loud[[0, -1]] / frames[0].sample_rate


@pytest.mark.parametrize("codec", ["aac", "pcm_s16le"])
def test_the_sound_is_kept_in_step(folder, codec):  # noqa: F811
    beeping_film("loud.mov", [frame for frame, _ in demo.clip(15)], codec)
    run("track", "art", "loud.mov", "-o", "out.mp4")
    np.testing.assert_allclose(beep_of("out.mp4"), (0.2, 0.3), atol=0.005)
    with ar.VideoWriter("cut.mp4", sound="loud.mov") as writer:
        for frame, time in list(ar.read_timed_frames("loud.mov"))[3:]:
            writer.write(frame, time)
    np.testing.assert_allclose(beep_of("cut.mp4"), (0.1, 0.2), atol=0.005)
    assert "<video" in writer._repr_html_()


def test_quality_trades_size_for_error(folder):  # noqa: F811
    for quality in (30, 95):
        run("track", "art", "clip.mp4", "-o", f"{quality}.mp4", "--quality", quality)
    assert (folder / "95.mp4").stat().st_size > 4 * (folder / "30.mp4").stat().st_size


def test_frames_before_the_first_sighting_are_filled(targets, poster):
    poses = [pose(0.5, x=0.36 - 0.004 * n) for n in range(26)]
    frames = [(shoot((poster, at), seed=n), n / 30) for n, at in enumerate(poses)]
    with ar.Tracker(targets, CAMERA) as tracker:
        forward = [tracker.process(*each) for each in frames]
        tracker.reset()
        both = ar.track_both_ways(tracker, frames)
    assert sum(map(len, both)) >= sum(map(len, forward)) + 4 and len({t.id for each in both for t in each}) == 1
    for at, tracks in zip(poses, both, strict=True):
        for track in tracks:
            expected = ar.geometry.transform(truth(poster, at), np.array([[10.0, 10], [10, 590]]))
            np.testing.assert_allclose(ar.geometry.transform(track.homography, [[10, 10], [10, 590]]), expected, atol=1)


def test_a_region_of_a_frame_is_the_target(folder):  # noqa: F811
    corners = np.array([[-1, 0.75, 0], [1, 0.75, 0], [1, -0.75, 0], [-1, -0.75, 0]]) * 0.1
    poses = [demo.pose_at(n / demo.FRAMES) for n in (3, 5)]
    region, last = (demo.CAMERA.project(corners @ at.rotation.T + at.translation) for at in poses)
    text = " ".join(f"{x},{y}" for x, y in region)
    lines = run(
        "track", "clip.mp4", "--region", text, "--at", 0.1, "--both-ways", "--fov", 45, "--width", 0.2, "-o", "-"
    )
    (track,) = json.loads(lines.stdout.splitlines()[5])["tracks"]
    np.testing.assert_allclose(track["corners"], last, atol=0.5)
    np.testing.assert_allclose(track["translation"], poses[1].translation, atol=2e-3)
    assert "clockwise" in run("track", "clip.mp4", "--region", "9,9 9,99 99,99 99,9", "-o", "-").stderr
