"""Mesa accepts more than the standard promises, so the reference compiler stands in for other drivers."""

import os
import shutil
import subprocess

import moderngl
import pytest

import arfeatures as ar
from tests.scenes import pose, shoot


@pytest.mark.skipif(not (os.environ.get("CI") or shutil.which("glslangValidator")), reason="needs glslang-tools")
def test_every_generated_shader_is_standard_glsl(poster, targets, monkeypatch):
    def program(ctx, vertex_shader, fragment_shader):
        shaders.update({("vert", vertex_shader), ("frag", fragment_shader)})
        return real_program(ctx, vertex_shader, fragment_shader)

    def compute_shader(ctx, source):
        shaders.add(("comp", source))
        return real_compute_shader(ctx, source)

    shaders, real_program, real_compute_shader = set(), moderngl.Context.program, moderngl.Context.compute_shader
    monkeypatch.setattr(moderngl.Context, "program", program)
    monkeypatch.setattr(moderngl.Context, "compute_shader", compute_shader)
    frame = shoot((poster, pose()))
    for form in ("fragment", "compute"):
        with ar.Detector("gl", shaders=form) as detector:
            detector.detect(frame)
            for grey in (True, False):
                detector.ingest(frame, ar.Region((50, 50), (40, 40), 10), (32, 32), grey=grey, border="zero")
    with ar.Compositor() as compositor:
        compositor.place(poster)
        compositor.render(frame, ar.Tracker(targets).locate(frame), "auto")

    assert {stage for stage, _ in shaders} == {"vert", "frag", "comp"}
    for stage, source in shaders:
        done = subprocess.run(
            ["glslangValidator", "--stdin", "-S", stage], input=source, text=True, capture_output=True
        )
        assert done.returncode == 0, done.stdout + source
