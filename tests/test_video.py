import itertools
import struct
import threading
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from PIL import Image

import arfeatures as ar
from arfeatures import images
from arfeatures.io import video
from tests.scenes import artwork

pytestmark = pytest.mark.filterwarnings("error::arfeatures.InputWarning")

PICTURE = cv2.GaussianBlur(artwork(0, (160, 120)), (0, 0), 2)
NUMBERED = [cv2.rectangle(PICTURE.copy(), (0, 0), (31, 31), (4 * n,) * 3, -1) for n in range(60)]


def film(path, frames, codec="libx264", options=None, format="yuv420p", prepare=lambda container: None, **settings):
    with av.open(str(path), "w", options={"movflags": "faststart"} if path.suffix == ".mp4" else {}) as container:
        prepare(container)
        stream = container.add_stream(codec, 30, options or {})
        context = stream.codec_context
        context.height, context.width, context.pix_fmt = *frames[0].shape[:2], format
        for name, value in settings.items():
            setattr(context, name, value)
        for frame in [*(av.VideoFrame.from_ndarray(np.ascontiguousarray(f), "bgr24") for f in frames), None]:
            container.mux(stream.encode(frame))
    return path


def set_display_matrix(path, a, b, c, d):
    content, matrix = path.read_bytes(), struct.Struct(">9i")
    at = content.index(matrix.pack(1 << 16, 0, 0, 0, 1 << 16, 0, 0, 0, 1 << 30), content.index(b"tkhd"))
    path.write_bytes(
        content[:at]
        + matrix.pack(a << 16, b << 16, 0, c << 16, d << 16, 0, 0, 0, 1 << 30)
        + content[at + matrix.size :]
    )


def hdr_film(path, frames, transfer):
    """Encodes sRGB frames by the formulas of BT.2100, with white where BT.2408 puts it."""
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    weights = np.array([0.2627, 0.6780, 0.0593])
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 30, {"crf": "12", "preset": "ultrafast"})
        codec = stream.codec_context
        codec.height, codec.width, codec.pix_fmt = *frames[0].shape[:2], "yuv444p10le"
        codec.color_primaries, codec.colorspace, codec.color_trc = 9, 9, {"pq": 16, "hlg": 18}[transfer]
        for frame in frames:
            nits = 203 * images.to_linear(frame[..., ::-1]) @ to_bt2020.T + 1e-6
            if transfer == "pq":
                power = (nits / 10_000) ** 0.1593017578125
                signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
            else:
                scene = nits / 1000 * (nits @ weights / 1000)[..., None] ** (-0.2 / 1.2)
                bright = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-6)) + 0.55991073
                signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)
            luma = signal @ weights
            planes = [
                64 + 876 * luma,
                512 + 896 * (signal[..., 2] - luma) / 1.8814,
                512 + 896 * (signal[..., 0] - luma) / 1.4746,
            ]
            picture = av.VideoFrame(codec.width, codec.height, "yuv444p10le")
            for plane, values in zip(picture.planes, planes, strict=True):
                np.frombuffer(plane, "<u2").reshape(codec.height, -1)[:, : codec.width] = np.rint(values)
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return path


def difference(frame, expected):
    return np.abs(frame.astype(int) - expected).mean()


def shades(frames):
    return [round(frame[:8, :8].mean() / 4) for frame in frames]


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((0, 1, -1, 0), np.rot90(PICTURE, -1)),  # a phone held upright
        ((0, -1, 1, 0), np.rot90(PICTURE)),
        ((-1, 0, 0, -1), PICTURE[::-1, ::-1]),
        ((-1, 0, 0, 1), PICTURE[:, ::-1]),
        ((1, 0, 0, -1), PICTURE[::-1]),
        ((0, 1, 1, 0), PICTURE.swapaxes(0, 1)),
        ((0, -1, -1, 0), PICTURE[::-1, ::-1].swapaxes(0, 1)),
    ],
)
def test_the_display_matrix_is_honoured(tmp_path, matrix, shown):
    set_display_matrix(path := film(tmp_path / "phone.mp4", [PICTURE] * 3), *matrix)
    assert [difference(frame, shown) < 6 for frame in ar.read_frames(path)] == [True] * 3


def test_pixels_are_made_square(tmp_path):
    path = film(tmp_path / "dv.mp4", [cv2.resize(PICTURE, (120, 120))] * 2, sample_aspect_ratio=Fraction(4, 3))
    assert [difference(frame, PICTURE) < 6 for frame in ar.read_frames(path)] == [True] * 2


@pytest.mark.parametrize("transfer", ["hlg", "pq"])
def test_hdr_is_shown_as_srgb(tmp_path, transfer):
    frames = ar.read_frames(hdr_film(tmp_path / "hdr.mov", [PICTURE] * 2, transfer))
    assert [difference(frame, PICTURE) < 9 for frame in frames] == [True] * 2


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.avi", "mpeg4"), ("a.avi", "libx264"), ("a.ts", "libx264"), ("a.mkv", "libx264"), ("a.h264", "libx264")],
)
def test_times_run_evenly_from_zero_with_b_frames(tmp_path, name, codec):
    path = film(tmp_path / name, NUMBERED, codec, {"bf": "2", "b_strategy": "0"}, bit_rate=2_000_000)
    frames, times = zip(*ar.read_timed_frames(path), strict=True)
    assert shades(frames) == pytest.approx(range(60), abs=1)
    np.testing.assert_allclose(times, np.arange(60) / 30, atol=2e-3)


def test_metadata_need_not_be_utf8(tmp_path):
    path = film(tmp_path / "a.avi", NUMBERED[:3], "mpeg4", prepare=lambda c: c.metadata.update(title="cafXs"))
    path.write_bytes(path.read_bytes().replace(b"cafXs", "cafés".encode("latin-1")))
    assert len(list(ar.read_frames(path))) == 3


def test_a_cover_picture_is_not_the_video(tmp_path):
    with av.open(str(path := tmp_path / "a.mkv"), "w") as container:
        streams = container.add_stream("mjpeg", 30), container.add_stream("libx264", 30)
        for stream, format in zip(streams, ("yuvj420p", "yuv420p"), strict=True):
            codec = stream.codec_context
            codec.width, codec.height, codec.pix_fmt = 160, 120, format
        for stream, frames in zip(streams, ([PICTURE], NUMBERED[:9]), strict=True):
            for frame in [*(av.VideoFrame.from_ndarray(f, "bgr24") for f in frames), None]:
                container.mux(stream.encode(frame))
    assert shades(ar.read_frames(path)) == pytest.approx(range(9), abs=1)


@pytest.mark.parametrize("threads", [1, 16])
@pytest.mark.parametrize("damaged", [1, 25, 50, 58, 59])
def test_a_damaged_packet_costs_only_its_frame(tmp_path, damaged, threads):
    path = film(tmp_path / "a.mp4", NUMBERED, options={"g": "1"})
    with av.open(str(path)) as container:
        at = [packet.pos for packet in container.demux()][damaged]
    content = path.read_bytes()
    path.write_bytes(content[:at] + b"\xff" * 16 + content[at + 16 :])
    with pytest.warns(ar.InputWarning, match="damaged; 59 frames"), video.opened(path) as stream:
        stream.codec_context.thread_count = threads
        times = [time for _, time in video.frames_of(stream, "a.mp4")]
    np.testing.assert_allclose(times, np.delete(np.arange(60), damaged) / 30, atol=1e-3)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_a_truncated_video_gives_what_is_there_and_says_so(tmp_path, name):
    path = film(tmp_path / name, NUMBERED, options={"g": "1"})
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.warns(ar.InputWarning, match=r"only \d+ (of its 60 )?frames"):
        found = shades(ar.read_frames(path))
    assert 20 < len(found) < 35 and found[:-1] == pytest.approx(range(len(found) - 1), abs=1)


@pytest.mark.parametrize(
    ("name", "interval"), [("a.webp", 0.1), ("a.gif", 0.1), ("a.png", 0.1), ("a.tif", 1 / 30), ("a.pdf", 1 / 30)]
)
def test_animations_and_pages_are_frames(tmp_path, name, interval):
    first, *others = (Image.new("RGB", (40, 30), (40 * n,) * 3) for n in range(4))
    first.save(tmp_path / name, save_all=True, append_images=others, duration=100)
    frames, times = zip(*ar.read_timed_frames(tmp_path / name), strict=True)
    assert shades(frames) == [0, 10, 20, 30] and times == pytest.approx(interval * np.arange(4))


@pytest.mark.parametrize("stems", ["frame1 frame2 frame10", "9.5 10 10.05 10.1 10.15", "take1.1 take1.2 take1.10"])
def test_a_folder_is_read_in_numeric_order(tmp_path, stems):
    for n, stem in enumerate(stems.split()):
        cv2.imwrite(str(tmp_path / f"{stem}.png"), NUMBERED[n])
    (tmp_path / "zzz.png").write_text("damaged")
    with pytest.warns(ar.InputWarning, match="zzz.png"):
        assert shades(ar.read_frames(tmp_path)) == list(range(n + 1))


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
