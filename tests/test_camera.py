import cv2
import moderngl
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import arfeatures as ar
from tests import scenes

MATRIX = np.array([[610.0, 0, 300], [0, 590, 255], [0, 0, 1]])
DISTORTION = np.array([-0.2, 0.05, 0.001, 0.002, 0])


def test_bad_cameras_are_refused():
    for make in (
        lambda: ar.Camera(MATRIX.T, (640, 480)),
        lambda: ar.Camera(MATRIX, (640.5, 480)),
        lambda: ar.Camera.from_fov(0, (640, 480)),
        lambda: ar.Camera(MATRIX, (640, 480)).scaled_to((480, 640)),
        lambda: ar.Camera.load("missing.yml"),
    ):
        with pytest.raises(ar.ArFeaturesError):
            make()


@given(st.floats(0, 639), st.floats(0, 479))
def test_undistorting_inverts_projecting_at_any_resolution(x, y):
    camera, pixel = ar.Camera(MATRIX, (640, 480), DISTORTION), np.array([[x, y]])
    ray = np.append(camera.rays(pixel)[0], 1)
    np.testing.assert_allclose(
        cv2.projectPoints(ray, np.zeros(3), np.zeros(3), MATRIX, DISTORTION)[0][0], pixel, atol=1e-3
    )
    np.testing.assert_allclose(camera.project(ray[None]), pixel, atol=1e-3)
    np.testing.assert_allclose(camera.scaled_to((1280, 960)).project(ray[None]), 2 * pixel + 0.5, atol=2e-3)


@given(st.floats(-3, 3), st.floats(-3, 3))
def test_a_fisheye_is_opencvs(x, y):
    camera, ray = ar.Camera(MATRIX, (640, 480), [-0.05, 0.01, 0.002, 0], fisheye=True), np.array([[x, y, 1]])
    pixel = cv2.fisheye.projectPoints(ray[None], np.zeros(3), np.zeros(3), MATRIX, camera.distortion)[0][0]
    np.testing.assert_allclose(camera.project(ray), pixel, atol=1e-3)
    np.testing.assert_allclose(camera.rays(pixel), ray[:, :2], atol=1e-4)


def test_gl_matrices_render_the_picture_where_the_tracker_finds_it(host, targets, poster):
    camera, at = ar.Camera(MATRIX, (640, 480)), scenes.pose(0.4, x=0.03, y=-0.02, tilt=35)
    program = host.program(
        "#version 330\nuniform mat4 matrix; out vec2 uv; void main() { uv = vec2(gl_VertexID & 1, gl_VertexID >> 1);"
        "gl_Position = matrix * vec4((uv - 0.5) * vec2(0.2, -0.15), 0, 1); }",
        "#version 330\nuniform sampler2D picture; in vec2 uv; out vec4 c; void main() { c = texture(picture, uv); }",
    )
    program["matrix"].write((camera.gl_projection(0.1, 5) @ at.gl_matrix).T.astype("f4").tobytes())
    (picture := scenes.texture_of(host, poster)).build_mipmaps()
    picture.use()
    (screen := host.simple_framebuffer((640, 480))).use()
    screen.clear()
    host.vertex_array(program, []).render(moderngl.TRIANGLE_STRIP, 4)
    frame = np.frombuffer(screen.read(), np.uint8).reshape(480, 640, 3)[::-1]
    (track,) = ar.Tracker(targets, camera, color="rgb").locate(frame)
    assert scenes.corner_error(track, poster, at, camera) < 0.15
    np.testing.assert_allclose(track.pose.gl_matrix, at.gl_matrix, atol=2e-3)
