import json
import os
import shutil
import signal
import subprocess
import sys
import time

import cv2
import numpy as np
import pillow_heif
import pytest
from click.testing import CliRunner
from PIL import Image, ImageGrab

import arfeatures as ar
from arfeatures import demo
from arfeatures.cli import main
from arfeatures.render.draw import GREEN
from tests.scenes import artwork, run_python
from tests.test_models import cube, save_model
from tests.test_video import hdr_film, set_display_matrix

LIVE = (  # a camera that shows the demo clip for ever
    "import itertools, time, cv2; from arfeatures import cli, demo; frames = itertools.cycle(demo.clip(20));"
    "cv2.VideoCapture = lambda _: type('', (), dict(isOpened=lambda _: True, release=lambda _: None,"
    "read=lambda _: (time.sleep(0.01) or True, next(frames)[0].copy())))(); cli.main()"
)


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir("art")
    shutil.copy(demo.POSTER, "art")
    cv2.imwrite("art/shapes.png", artwork(1))
    cv2.imwrite("blank.png", np.zeros((99, 99), np.uint8))
    with ar.VideoWriter("clip.mp4") as writer:
        for frame, when in demo.clip(6):
            writer.write(frame, when)
    return tmp_path


def outlined(frame):
    return (np.abs(frame.astype(int) - GREEN).max(axis=2) < 50).sum() > 300


def eventually(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def test_demo(folder):
    assert "Tracked in 120 of 120" in run("demo", "--output", "demo.mp4").stderr
    assert sum(map(outlined, ar.read_frames("demo.mp4"))) == 120


@pytest.mark.gl
def test_info():
    lines = run("info").stdout
    assert "OpenGL" in lines and f"backend: {ar.Detector().backend}" in lines
    assert "(hardware" in lines or "backend: cpu" in lines


def test_compile_list_merge_drop_and_inspect(folder):
    listed = run("compile", "art", "-o", "all.arf", "--width", "poster=0.2", "--width", "0.5").stdout
    assert [line.split("\t")[:4] for line in listed.splitlines()] == [
        ["0", "poster", "800x600", "width 0.2"],
        ["1", "shapes", "400x300", "width 0.5"],
    ]
    assert run("list", "all.arf").stdout == listed
    run("drop", "all.arf", "poster", "-o", "a.arf"), run("drop", "all.arf", "shapes", "-o", "b.arf")
    run("merge", "a.arf", "b.arf", "-o", "a.arf")
    assert list(ar.load_targets("a.arf")) == ["shapes", "poster"]
    assert run("merge", "a.arf", "-o", "web.mind").stdout.startswith("0\tshapes")
    assert (
        "score" in run("inspect", "all.arf", "--name", "poster").stdout
        and cv2.imread("all.inspect.png").shape[1] == 960
    )


def test_a_bad_picture_costs_neither_the_others_nor_an_earlier_file(folder):
    run("compile", "art", "-o", "all.arf")
    (folder / "art/shapes.png").write_text("damaged")
    result = run("compile", "art", "-o", "all.arf")
    assert result.exit_code == 1 and "shapes.png" in result.stderr and "all.partial.arf" in result.stderr
    assert (list(ar.load_targets("all.arf")), list(ar.load_targets("all.partial.arf"))) == (
        ["poster", "shapes"],
        ["poster"],
    )


def test_track_writes_poses_videos_and_stills(folder, backend):
    lines = run(
        "track", "art", "clip.mp4", "-o", "-", "--fov", 45, "--width", 0.2, "--backend", backend
    ).stdout.splitlines()
    for n, record in enumerate(map(json.loads, lines)):
        assert record["time"] == pytest.approx(n / 30)
        np.testing.assert_allclose(
            record["tracks"][0]["translation"], demo.pose_at(n / demo.FRAMES).translation, atol=1e-3
        )
    assert len(lines) == 6
    run("track", "art/poster.jpg", "clip.mp4", "-o", "out.mp4", "--backend", backend)
    assert sum(map(outlined, ar.read_frames("out.mp4"))) == 6
    cv2.imwrite("still.png", next(ar.read_frames("clip.mp4")))
    run("track", "art/poster.jpg", "still.png", "-o", "out.png", "--overlay", "art/shapes.png", "--occlusion")
    assert '"name": "shapes"' in run("track", "art", "out.png", "-o", "-").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("compile missing.jpg -o a.arf", "no such file"),
        ("compile clip.mp4 -o a.arf", "not an image"),
        ("compile blank.png -o a.arf", "blank"),
        ("compile art -o art/poster.jpg", ".arf or .mind"),
        ("compile art -o a.arf --width 3cm", "takes a number"),
        ("list clip.mp4", "not a target file"),
        ("inspect blank.png", "Too plain"),
        ("inspect art", "--name"),
        ("track art clip.mp4 -o clip.mp4", "also an input"),
        ("track art clip.mp4 -o out.png", "the output is a video"),
        ("track art clip.mp4 -o nowhere/out.mp4", "folder does not exist"),
        ("track art 97 -o out.mp4", "camera 97"),
        ("demo --camera 97", "camera 97"),
        pytest.param(
            "track art clip.mp4", "no display", marks=pytest.mark.skipif(sys.platform != "linux", reason="X11")
        ),
    ],
)
def test_errors_are_one_line(folder, arguments, cause, monkeypatch, capfd):
    monkeypatch.delenv("DISPLAY", raising=False)
    result = run(*arguments.split())
    assert result.exit_code == 1 and result.stderr.count("\n") == 1 and cause in result.stderr
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_leaves_a_playable_file(folder, name):
    shutil.copy("clip.mp4", "live.mp4")
    os.chmod("live.mp4", 0o600)
    with subprocess.Popen([sys.executable, "-c", LIVE, "track", "art", "0", "-o", "live.mp4"]) as process:
        try:
            eventually(lambda: any(draft.stat().st_size for draft in folder.glob(".*.part")))
            assert next(folder.glob(".*.part")).stat().st_mode & 0o077 == 0
            process.send_signal(signal.Signals[name])
            assert process.wait(60) == 128 + signal.Signals[name]
        finally:
            process.kill()
    assert outlined(list(ar.read_frames("live.mp4"))[-1])


@pytest.mark.skipif(not (os.environ.get("CI") or shutil.which("Xvfb")), reason="needs Xvfb")
def test_the_live_demo_opens_a_window():
    with subprocess.Popen(
        ["Xvfb", "-noreset", "-displayfd", "1", "-screen", "0", "1400x900x24"], stdout=subprocess.PIPE, text=True
    ) as server:
        display = f":{server.stdout.readline().strip()}"
        process = subprocess.Popen(
            [sys.executable, "-c", LIVE, "demo", "--camera", "0"], env=os.environ | {"DISPLAY": display}
        )
        try:
            eventually(
                lambda: process.poll() is not None or outlined(np.asarray(ImageGrab.grab(xdisplay=display))[..., ::-1])
            )
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        finally:
            process.kill()
            server.terminate()


@pytest.mark.parametrize("output", ["out.mp4", "out.jsonl"])
def test_a_full_disk_keeps_the_earlier_file(folder, output):
    (folder / output).write_text("earlier")
    before = sorted(os.listdir())
    script = "from resource import *; from arfeatures import cli; setrlimit(RLIMIT_FSIZE, (2000, 2000)); cli.main()"
    done = run_python(script, "track", "art", "clip.mp4", "-o", output)
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "too large" in done.stderr
    assert (folder / output).read_text() == "earlier" and sorted(os.listdir()) == before


@pytest.mark.parametrize("link", [os.link, os.symlink])
@pytest.mark.parametrize(
    ("arguments", "victim"),
    [
        ("track art clip.mp4 -o out.mp4", "clip.mp4"),
        ("track art clip.mp4 -o out.jsonl", "art/shapes.png"),
        ("track art clip.mp4 --calibration blank.png -o out.jsonl", "blank.png"),
        ("compile art -o out.arf", "art/shapes.png"),
    ],
)
def test_an_output_that_links_to_an_input_is_refused(folder, link, arguments, victim):
    link(victim, arguments.split()[-1])
    assert "also an input" in run(*arguments.split()).stderr


def test_accents_may_be_typed_either_way(folder):
    shutil.copy("art/shapes.png", "art/e\u0301te\u0301.png")
    for typed in ("e\u0301te\u0301", "\u00e9t\u00e9"):
        assert "width 0.3" in run("compile", "art", "-o", "a.arf", "--width", f"{typed}=0.3").stdout
        assert run("track", "a.arf", "clip.mp4", "-o", "-", "--width", f"{typed}=0.3").exit_code == 0
        assert run("drop", "a.arf", typed, "-o", "b.arf").stdout.count("\n") == 2


@pytest.mark.gl
def test_a_model_on_a_heic_cover_in_a_turned_hlg_clip(folder):
    pillow_heif.from_pillow(Image.open(demo.POSTER)).save("cover.heic")
    set_display_matrix(hdr_film(folder / "phone.mov", [np.rot90(f) for f, _ in demo.clip(5)], "hlg"), 0, 1, -1, 0)
    save_model(folder / "model.glb", cube({"pbrMetallicRoughness": {"baseColorFactor": [1, 0, 1, 1]}}))
    assert "5 of 5" in run("track", "cover.heic", "phone.mov", "--overlay", "model.glb", "-o", "out.mp4").stderr
    magenta = [(f[..., ::2].min(axis=2) > f[..., 1] + 90.0) for f in ar.read_frames("out.mp4")]
    assert [mask.shape == (480, 640) and mask.sum() > 15_000 for mask in magenta] == [True] * 5
