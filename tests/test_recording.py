"""Written videos, and the files that they replace."""

import numpy as np
import pytest

import arfeatures as ar
from tests.scenes import run_python
from tests.test_video import NUMBERED, PICTURE, difference, film


def count(path):
    return sum(1 for _ in ar.read_frames(path))


def test_a_written_video_keeps_its_pictures_and_uneven_times(tmp_path):
    times = [0, 0.02, 0.1, 0.5]
    with ar.VideoWriter(path := tmp_path / "clip: é.mp4") as writer:
        for time in times:
            writer.write(PICTURE[:119, :159], 100 + time)
    frames, read_times = zip(*ar.read_timed_frames(path), strict=True)
    np.testing.assert_allclose(read_times, times, atol=1e-3)
    assert difference(frames[-1], PICTURE) < 6
    content = path.read_bytes()
    assert b"avc1" in content and content.index(b"moov") < content.index(b"mdat")


def test_a_video_may_be_rewritten_while_it_is_read(tmp_path):
    path = film(tmp_path / "a.mp4", NUMBERED * 4, options={"g": "1"})
    with ar.VideoWriter(path) as writer:
        for frame in ar.read_frames(path):
            writer.write(255 - frame)
    assert count(path) == 240 and difference(next(ar.read_frames(path)), 255 - NUMBERED[0]) < 6
    with pytest.warns(ar.InputWarning, match="a.partial.mp4"), ar.VideoWriter(path) as writer:
        for frame in ar.read_frames(path):
            writer.write(frame)
            break
    assert (count(path), count(tmp_path / "a.partial.mp4")) == (240, 1)


@pytest.mark.parametrize(("ending", "frames"), [("pass", [3]), ("raise KeyboardInterrupt", [3]), ("1 / 0", [60, 3])])
@pytest.mark.parametrize("opening", ["writer = ar.VideoWriter(path)\nif True:", "with ar.VideoWriter(path) as writer:"])
def test_however_a_program_ends_no_frames_are_lost(tmp_path, opening, ending, frames):
    path = film(tmp_path / "a.mp4", NUMBERED)
    script = f"import arfeatures as ar, numpy\npath = {str(path)!r}\n{opening}\n"
    run_python(script + f" for _ in range(3): writer.write(numpy.zeros((32, 32)))\n {ending}")
    assert [count(file) for file in sorted(tmp_path.iterdir())] == frames
