"""The notebook widget, in Chromium with its fake camera."""

import base64
import json
import os
import shutil
import subprocess
from pathlib import Path

import cv2
import pytest

import arfeatures as ar
from arfeatures import demo
from arfeatures.io import pictures
from benchmarks import mindar_browser
from tests.test_cli import outlined


@pytest.mark.skipif(not (os.environ.get("CI") or mindar_browser.available()), reason="needs Chromium and Node")
def test_the_browsers_camera_is_tracked_until_an_error_stops_it(tmp_path, monkeypatch):
    def answer(message, buffers=(b"",)):
        print(json.dumps([message, list(buffers[0])]), file=browser.stdin, flush=True)

    (clip := tmp_path / "camera.mjpeg").write_bytes(b"".join(cv2.imencode(".jpg", f)[1] for f, _ in demo.clip(10)))
    tracker = ar.Tracker(ar.compile_targets(demo.POSTER))
    widget, script = ar.webcam(tracker), Path(ar.__file__).parent / "render/webcam.js"
    monkeypatch.setattr(widget, "send", answer)
    command = ["node", Path(__file__).with_name("webcam.cjs"), shutil.which("chromium"), clip, script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as browser:
        try:
            for n in range(6):
                message, jpeg = json.loads(browser.stdout.readline())
                if n == 5:
                    tracker.close()
                widget._handle_custom_msg(message, [memoryview(bytes(jpeg))])
                assert [track.name for track in widget.tracks] == ["poster"]
            text, picture = json.loads(browser.stdout.readline())
            assert browser.wait(60) == 0
        finally:
            browser.terminate()
    assert "Start the camera" in text and "closed" in text
    assert outlined(pictures.load(base64.b64decode(picture.split(",")[1]))[..., :3])
