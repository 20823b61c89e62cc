"""Cameras, streams and OSC."""

import contextlib
import itertools
import json
import signal
import socket
import subprocess
import sys

import cv2
import numpy as np
import pytest
from pythonosc.osc_message import OscMessage

import arfeatures as ar
from arfeatures import demo
from arfeatures.io import capture
from tests import servers
from tests.test_cli import folder, run  # noqa: F401


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(capture, "RETRY_INTERVAL", 0.02)


@pytest.mark.parametrize(("scheme", "speak"), [("http", servers.mjpeg), ("rtsp", servers.rtsp)])
def test_a_stream_that_drops_is_opened_again(scheme, speak):
    greys = set()
    with (
        servers.serving(speak) as address,
        pytest.warns(ar.InputWarning, match=f"^{scheme}://127.0.0.1:\\d+/ has dropped"),
        contextlib.closing(ar.read_timed_frames(f"{scheme}://user:secret@{address}/?token=1")) as frames,
    ):
        while len(greys) < 3:
            frame, _ = next(frames)
            greys.add(round(frame.mean() / 40))
    assert frame.shape == (48, 64, 3)


def test_a_file_on_a_server_is_played_to_its_end(folder):  # noqa: F811
    def speak(reader, writer, _):
        servers.request(reader)
        writer.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(content), content))

    content = (folder / "clip.mp4").read_bytes()
    with servers.serving(speak) as address:
        assert "Tracked in 6 of 6" in run("track", "art", f"http://{address}/clip.mp4", "-o", "-").stderr


@pytest.mark.parametrize("scheme", ["http", "rtsp"])
def test_a_silent_server_times_out_without_showing_the_password(scheme, monkeypatch):
    monkeypatch.setattr(capture, "TIMEOUT", 0.2)
    with servers.serving(lambda reader, *_: reader.read()) as address, pytest.raises(ar.ArFeaturesError) as caught:
        next(ar.read_frames(f"{scheme}://user:secret@{address}/"))
    assert "cannot be read" in str(caught.value) and "secret" not in str(caught.value)


class FakeCamera:
    """It is unplugged after every three frames, and absent at the next attempt."""

    openings = itertools.count()

    def __init__(self, _index):
        self.number, self.frames = next(self.openings), 3
        self.settings = FakeCamera.settings = {}

    def isOpened(self):
        return self.number % 2 == 0

    def set(self, setting, value):
        self.settings[setting] = value

    def read(self):
        self.frames -= 1
        shape = self.settings.get(cv2.CAP_PROP_FRAME_HEIGHT, 48), self.settings.get(cv2.CAP_PROP_FRAME_WIDTH, 64)
        return self.frames >= 0, np.full(
            (*shape, 3), (self.number, self.settings.get(cv2.CAP_PROP_FPS, 0), 0), np.uint8
        )

    def release(self):
        pass


@pytest.fixture
def camera(monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", FakeCamera)
    monkeypatch.setattr(FakeCamera, "openings", itertools.count())


def test_a_camera_is_reopened_in_the_mode_asked_for(camera):
    with pytest.warns(ar.InputWarning, match="camera 0 has dropped"):
        frame = next(frame for frame in ar.read_frames(0, size=(32, 20), fps=60) if frame[0, 0, 0] >= 4)
    assert frame.shape == (20, 32, 3) and frame[0, 0, 1] == 60


def test_a_camera_takes_its_calibrations_mode(camera, folder, monkeypatch):  # noqa: F811
    def process(_tracker, frame, _time):
        raise ar.ArFeaturesError(f"{frame.shape} at {frame[0, 0, 1]}")

    ar.Camera.from_fov(50, (320, 200)).save("camera.yml")
    with open("camera.yml", "a") as file:
        file.write("fps: 25\n")
    monkeypatch.setattr(ar.Tracker, "process", process)
    assert "(200, 320, 3) at 25" in run("track", "art", 0, "--calibration", "camera.yml", "-o", "-").stderr


def test_a_signal_ends_the_wait_for_a_stream(folder):  # noqa: F811
    def speak(reader, writer, grey):
        if grey <= 80:
            servers.mjpeg(reader, writer, grey)

    with servers.serving(speak) as address:
        command = [sys.executable, "-m", "arfeatures", "track", "art", f"http://{address}/", "-o", "out.mp4"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                assert any("has dropped" in line for line in process.stderr)
                while not (folder / "out.mp4").exists():
                    assert process.poll() is None
                process.terminate()
                assert process.wait(30) == 128 + signal.SIGTERM
            finally:
                process.kill()
    assert list(ar.read_frames("out.mp4"))


def test_poses_and_events_go_out_as_osc_and_json(folder):  # noqa: F811
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        receiver.settimeout(5)
        address = "{}:{}".format(*receiver.getsockname())
        lines = run("track", "art", "clip.mp4", "--osc", address, "--width", 0.2, "--fov", 45, "-o", "-").stdout
        messages = [OscMessage(receiver.recv(999)) for _ in range(8)]
    assert [each.address.split("/")[2] for each in messages] == ["found", *["pose"] * 6, "lost"]
    truth, records = demo.pose_at(5 / demo.FRAMES), [json.loads(line) for line in lines.splitlines()]
    assert messages[6].params[:2] == ["poster", 1]
    np.testing.assert_allclose(messages[6].params[2:9], [*truth.translation, *truth.quaternion], atol=3e-3)
    assert [each["events"] for each in records[:2]] == [[{"event": "found", "name": "poster", "id": 1}], []]
    np.testing.assert_allclose(ar.Camera(**records[-1]["camera"]).matrix, demo.CAMERA.matrix)
