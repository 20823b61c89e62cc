"""Drivers that are old, broken or small."""

import moderngl
import numpy as np
import pytest

import arfeatures as ar
from arfeatures.detect import selfcheck
from arfeatures.gl import context
from arfeatures.gl.programs import Draw
from tests.scenes import names, pose, shoot


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    """The driver passes for hardware that is no slower than the CPU, and has never been checked."""
    monkeypatch.setattr(selfcheck, "_seconds", lambda _: 1)
    monkeypatch.setattr(context, "is_hardware", lambda _: True)
    monkeypatch.setattr(selfcheck, "_outcomes", {})
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path)


def reject_shaders(monkeypatch):
    monkeypatch.setattr("arfeatures.gl.programs.source", lambda *_, **__: "#version 330\nnonsense")


def drop_draws(monkeypatch):
    run = Draw.run
    monkeypatch.setattr(Draw, "run", lambda self: self.kernel.name == "blur_across" or run(self))


@pytest.mark.parametrize("spoil", [reject_shaders, drop_draws])
def test_auto_leaves_a_broken_driver(gpu, monkeypatch, poster, spoil):
    spoil(monkeypatch)
    with pytest.warns(RuntimeWarning, match="using the CPU"):
        tracker = ar.Tracker(ar.compile_targets({"poster": poster}))
    assert tracker.backend == "cpu" and names(tracker.locate(shoot((poster, pose())))) == ["poster"]
    with pytest.raises(ar.BackendError, match=r"failed its check|driver failed"):
        ar.Detector("gl")


def test_auto_remembers_a_failed_check_until_the_next(gpu, monkeypatch):
    with monkeypatch.context() as broken, pytest.warns(RuntimeWarning, match="using the CPU"):
        drop_draws(broken)
        ar.Detector()
    selfcheck._outcomes.clear()  # as in a new process
    with pytest.warns(RuntimeWarning, match="using the CPU"):
        assert ar.Detector().backend == "cpu"
    assert ar.Detector("gl").backend == "gl" and ar.Detector().backend == "gl"


@pytest.mark.parametrize("faster", ["gl", "cpu"])
def test_auto_takes_the_faster_backend(gpu, monkeypatch, faster):
    monkeypatch.setattr("arfeatures.gl.programs.is_hardware", lambda _: True)
    monkeypatch.setattr(
        selfcheck, "_seconds", lambda passes: 1 + (isinstance(passes, selfcheck.GlBackend) != (faster == "gl"))
    )
    assert ar.Detector().backend == faster and ar.Detector("gl").backend == "gl"


def test_the_texture_limit_applies_to_the_frame(gpu, poster):
    with ar.Detector("gl") as strict, ar.Detector() as lenient:
        for detector in (strict, lenient):
            detector._passes.ctx.info["GL_MAX_TEXTURE_SIZE"] = detector._passes.max_side = 700
        with pytest.raises(ar.BackendError, match="frame needs a texture of 800x600"):
            strict.detect(poster)
        np.testing.assert_array_equal(lenient.detect(poster).xy, ar.Detector("cpu").detect(poster).xy)


@pytest.mark.parametrize(("gives", "best"), [(lambda asked: asked, 430), (lambda _: 410, 410)], ids=["exact", "macOS"])
def test_probing_finds_the_best_version_and_leaks_no_context(monkeypatch, gives, best):
    class Context:
        info = {"GL_RENDERER": "card"}  # noqa: RUF012

        def __init__(self, require, **_):
            self.version_code = gives(require)
            live.add(self)
            if self.version_code < require:
                raise ValueError("moderngl refuses it, and does not free it")

        def __enter__(self):
            self.entered = True

        def __exit__(self, *_):
            assert self.entered

        def release(self):
            live.remove(self)

    live = set()
    monkeypatch.setattr(moderngl, "create_context", Context)
    assert context._probe().version == best and not live
