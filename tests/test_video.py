import itertools
import struct
import threading

import cv2
import numpy as np
import pytest

import arfeatures as ar
from tests.scenes import artwork

PICTURE = cv2.GaussianBlur(artwork(0, (161, 121)), (0, 0), 2)


def test_a_written_video_keeps_its_pictures_and_uneven_times(tmp_path):
    times = [0, 0.02, 0.1, 0.5]
    with ar.VideoWriter(path := tmp_path / "clip: é.mp4") as writer:
        for time in times:
            writer.write(PICTURE, 100 + time)
    frames, read_times = zip(*ar.read_timed_frames(path), strict=True)
    np.testing.assert_allclose(read_times, times, atol=1e-3)
    assert np.abs(frames[-1][:121, :161].astype(int) - PICTURE).mean() < 6
    content = path.read_bytes()
    assert b"avc1" in content and content.index(b"moov") < content.index(b"mdat")


def test_a_phones_rotation_is_honoured(tmp_path):
    with ar.VideoWriter(path := tmp_path / "phone.mp4") as writer:
        writer.write(PICTURE[:120, :160])
    content, matrix = path.read_bytes(), struct.Struct(">9i")
    at = content.index(matrix.pack(1 << 16, 0, 0, 0, 1 << 16, 0, 0, 0, 1 << 30), content.index(b"tkhd"))
    clockwise = matrix.pack(0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30)  # as a phone held upright writes it
    path.write_bytes(content[:at] + clockwise + content[at + matrix.size :])
    (frame,) = ar.read_frames(path)
    assert np.abs(frame.astype(int) - cv2.rotate(PICTURE[:120, :160], cv2.ROTATE_90_CLOCKWISE)).mean() < 6


def test_a_folder_is_read_in_numeric_order(tmp_path):
    for n in (10, 2, 1):
        cv2.imwrite(str(tmp_path / f"frame{n}.png"), np.full((4, 4), n, np.uint8))
    assert [frame[0, 0].tolist() for frame in ar.read_frames(tmp_path)] == [[1] * 3, [2] * 3, [10] * 3]


def test_a_camera_gives_its_newest_frame(monkeypatch):
    class Camera:
        counter, far_ahead, released = itertools.count(), threading.Event(), False

        def read(self):
            if (n := next(self.counter)) > self.wanted:
                self.far_ahead.set()
            return True, np.array(n)

        def isOpened(self):
            return True

        def release(self):
            self.released = True

    camera = Camera()
    camera.wanted = float("inf")
    monkeypatch.setattr(cv2, "VideoCapture", lambda _: camera)
    frames = ar.read_frames(0)
    camera.wanted = next(frames) + 50
    assert camera.far_ahead.wait(30) and next(frames) >= camera.wanted
    del frames
    assert camera.released


@pytest.mark.parametrize(
    ("source", "cause"), [("missing.mp4", "no such file"), (__file__, "not a video"), (97, "camera 97"), (None, "path")]
)
def test_bad_sources_are_named(source, cause):
    with pytest.raises(ar.ArFeaturesError, match=cause):
        next(ar.read_frames(source))
