"""Living inside other people's programs: their contexts, threads and event loops."""

import asyncio
import gc
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import moderngl
import numpy as np
import pytest

import arfeatures as ar
from arfeatures.gl.direct import read_pixels
from arfeatures.gl.surface import Surface
from tests import scenes
from tests.scenes import CAMERA, corner_error, names, pose, shoot, texture_of


@pytest.fixture(scope="module")
def frame(poster):
    return shoot((poster, pose()))


def paint_white(host):
    """Draws with whatever state is current, and gives the framebuffer's red channel."""
    program = host.program(
        "#version 330\nvoid main() { gl_Position = vec4(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1, 0, 1); }",
        "#version 330\nout vec4 c; void main() { c = vec4(1, 1, 1, 0.5); }",
    )
    host.vertex_array(program, []).render(vertices=3)
    return np.frombuffer(host.fbo.read(components=1), np.uint8).reshape(8, 8)


@pytest.mark.parametrize(("components", "bottom_up"), [(3, False), (4, True)])
def test_a_texture_is_tracked_without_reading_its_colours(
    host, targets, poster, frame, components, bottom_up, monkeypatch
):
    read, shapes = Surface.read, []
    monkeypatch.setattr(Surface, "read", lambda *a: shapes.append((values := read(*a)).nbytes) or values)
    texture = texture_of(host, frame, components, bottom_up)
    with ar.Tracker(targets, CAMERA, ctx=host, bottom_up=bottom_up) as tracker:
        for _ in range(25):
            assert corner_error(*tracker.process(texture), poster, pose()) < 0.15
    assert max(shapes) <= 640 * 480 and len(texture.read()) == 640 * 480 * components


@pytest.mark.parametrize("shaders", ["fragment", "compute", None])
def test_the_hosts_state_is_left_as_it_was(host, targets, frame, shaders):
    with ar.Detector("gl", shaders=shaders) as undisturbed:
        expected = undisturbed.detect(frame)
    (screen := host.simple_framebuffer((8, 8))).use()
    screen.clear()
    host.viewport = (2, 2, 4, 4)
    host.enable(moderngl.BLEND)
    host.sampler(filter=(moderngl.LINEAR_MIPMAP_LINEAR, moderngl.LINEAR)).use(0)  # it must not apply to our textures
    with (
        ar.Detector("gl", ctx=host if shaders else None, shaders=shaders) as detector,
        ar.Compositor(host) as compositor,
    ):
        np.testing.assert_allclose(detector.detect(frame).xy, expected.xy, atol=1e-3)
        compositor.place(frame)
        compositor.render(frame, ar.Tracker(targets).locate(frame))
    assert host.fbo is screen and host.viewport == (2, 2, 4, 4) and moderngl.get_context() is host
    assert np.abs(paint_white(host) - np.pad(np.full((4, 4), 128), 2)).max() <= 1
    assert host.error == "GL_NO_ERROR"


def test_pyramid_levels_and_regions_are_available_as_textures(host, frame):
    with ar.Detector(ctx=host) as detector:
        expected = detector.inspect(texture_of(host, frame))
        gaussian, _ = detector.pyramid_textures()[1]
        crop = detector.ingest(frame, ar.Region((99.5, 49.5), (40, 20)), grey=False, as_texture=True)
        np.testing.assert_array_equal(
            np.frombuffer(gaussian.read(), "f4").reshape(240, 5, 320)[:, 2], expected.gaussians[1][2]
        )
    np.testing.assert_array_equal(np.frombuffer(crop.read(), "u1").reshape(20, 40, 4)[..., 2::-1], frame[40:60, 80:120])
    with pytest.raises(ar.ArFeaturesError, match="ctx="):
        ar.Detector("cpu").detect(crop)


def test_two_trackers_from_several_threads(targets, poster, frame, backend):
    art = shoot((scenes.artwork(1), pose()))
    with (
        ar.Tracker(targets, backend=backend) as first,
        ar.Tracker(targets, backend=backend) as second,
        ThreadPoolExecutor(4) as pool,
    ):
        jobs = [(first.process, frame), (second.process, art), (first.locate, art), (second.locate, frame)] * 4
        assert list(pool.map(lambda job: names(job[0](job[1])), jobs)) == [["poster"], ["art"], ["art"], ["poster"]] * 4


def test_submit_drops_stale_frames(targets, frame):
    busy, go, found = threading.Event(), threading.Event(), []
    with ar.Tracker(targets, on_found=lambda track: (found.append(track.name), busy.set(), go.wait(30))) as tracker:
        first = tracker.submit(frame)
        assert busy.wait(60)
        stale, newest = tracker.submit(shoot((scenes.artwork(1), pose()))), tracker.submit(buffer := frame.copy())
        buffer[:] = 0
        go.set()
        assert [names(future.result(60)) for future in (first, stale, newest)] == [["poster"]] * 3
    assert found == ["poster"]


def test_submit_from_asyncio_with_a_texture_and_errors_reach_the_caller(host, targets, frame):
    async def run(tracker):
        assert names(await asyncio.wrap_future(tracker.submit(texture_of(host, frame)))) == ["poster"]
        for bad, cause in ((np.zeros(3), "shape"), (frame[:100], "another shape")):
            with pytest.raises(ar.ArFeaturesError, match=cause):
                await asyncio.wrap_future(tracker.submit(bad))

    with ar.Tracker(targets, CAMERA, ctx=host) as tracker:
        asyncio.run(run(tracker))
    with pytest.raises(ar.ArFeaturesError, match="closed"):
        tracker.submit(frame)


def resident_megabytes():
    gc.collect()
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_hundred_cycles_leave_memory_and_threads_level(targets, frame, backend):
    for cycle in range(100):
        with ar.Tracker(targets, backend=backend) as tracker:
            assert tracker.process(frame[::2, ::2])
        if cycle == 15:
            memory, threads = resident_megabytes(), threading.active_count()
    assert resident_megabytes() < memory + 40 and threading.active_count() <= threads


def test_closing_frees_every_gl_object_in_the_hosts_context(host, targets, frame, monkeypatch):
    made = []
    for maker in (
        "texture",
        "framebuffer",
        "renderbuffer",
        "depth_renderbuffer",
        "program",
        "compute_shader",
        "buffer",
        "vertex_array",
        "scope",
    ):
        make = getattr(host, maker)
        monkeypatch.setattr(
            host, maker, lambda *a, make=make, **k: made.append(make(*a, **k)) or made[-1], raising=False
        )
    with ar.Tracker(targets, ctx=host) as tracker, ar.Compositor(host) as compositor:
        compositor.place(frame)
        for width in range(630, 637):
            compositor.render(frame[:, :width], tracker.locate(frame[:, :width]), "auto")
    assert len(made) > 100 and all(isinstance(each.mglo, moderngl.InvalidObject) for each in made)


@pytest.mark.skipif(sys.platform != "linux", reason="hides Linux's libraries")
def test_without_opengl_auto_takes_the_cpu_and_gl_says_what_to_install():
    script = "import arfeatures as ar; print(ar.Detector().backend); ar.Detector('gl')"
    done = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | {"GLCONTEXT_LINUX_LIBGL": "absent.so"},
        capture_output=True,
        text=True,
    )
    assert done.stdout == "cpu\n" and "BackendError" in done.stderr and "apt-get install libegl1" in done.stderr


@pytest.mark.parametrize("ending", ["del detector", "import atexit; atexit.register(detector.close)"])
def test_closing_while_python_exits_is_silent(ending):
    script = f"import arfeatures as ar; detector = ar.Detector('gl'); {ending}"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(("components", "internal_format"), [(3, 0x8C41), (4, 0x8C43)], ids=["SRGB8", "SRGB8_ALPHA8"])
def test_an_srgb_texture_gives_the_same_picture(host, frame, components, internal_format):
    pixels = texture_of(host, frame, components).read()
    texture = host.texture((640, 480), components, pixels, internal_format=internal_format)
    with ar.Detector(ctx=host) as detector, ar.Compositor(host) as compositor:
        for result in (detector.ingest(texture, grey=False), compositor.render(texture, [])):
            assert np.abs(result.astype(int) - frame).max() <= 1


def test_a_texture_is_followed_by_reading_back_a_box(host, targets, poster, monkeypatch):
    def read(surface, *arguments):
        sizes.append((values := real(surface, *arguments)).size)
        return values

    sizes, real = [], Surface.read
    frames = [shoot((poster, pose(0.9, x=0.002 * n))) for n in range(4)]
    with (
        ar.Tracker(targets["poster"], scenes.CAMERA, ctx=host) as tracker,
        ar.Tracker(targets["poster"], scenes.CAMERA) as plain,
    ):
        monkeypatch.setattr(Surface, "read", read)
        for frame in frames:
            texture, sizes[:] = texture_of(host, frame), []
            (track,), (expected,) = tracker.process(texture), plain.process(frame)
            np.testing.assert_allclose(track.corners, expected.corners, atol=0.3)
        assert 0 < sum(sizes) < frame[..., 0].size / 3


def test_other_threads_run_during_a_readback(host):
    with host:
        surface, interval, gate, ran = Surface(host, (2048, 2048)), sys.getswitchinterval(), threading.Lock(), []
        gate.acquire()
        other = threading.Thread(target=lambda: ran.append(gate.acquire()))
        other.start()
        values = np.empty((2048, 2048, 4), np.float32)
        read_pixels(surface.framebuffer, values)
        sys.setswitchinterval(100)  # from here on, the other runs only if this thread gives way
        try:
            gate.release()
            assert any(read_pixels(surface.framebuffer, values) or ran for _ in range(100))
        finally:
            sys.setswitchinterval(interval)
            other.join()
            surface.release()


@pytest.mark.parametrize(("shaders", "bottom_up"), [("fragment", True), ("compute", False)])
def test_boxes_of_a_texture_are_its_grey_there(host, shaders, bottom_up):
    rng = np.random.default_rng(0)
    frame = rng.integers(0, 256, (37, 53, 3), np.uint8)
    starts = rng.integers(0, (53, 37), (20, 2))
    boxes = [(0, 0, 53, 37), *map(tuple, np.hstack([starts, rng.integers(starts, (53, 37)) + 1]).tolist())]
    with ar.Detector(ctx=host, shaders=shaders, bottom_up=bottom_up) as detector:
        parts = detector.grey_boxes(texture_of(host, frame, 3, bottom_up), boxes)
    for part, (left, top, right, bottom) in zip(parts, boxes, strict=True):
        np.testing.assert_allclose(part, frame[top:bottom, left:right] @ (0.114, 0.587, 0.299), atol=0.6)
