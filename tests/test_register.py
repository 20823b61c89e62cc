"""Properties of models, their Jacobians, and the solvers."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import arfeatures as ar
from arfeatures.geometry.surfaces import BEND_SIZE, SURFACE
from arfeatures.register.model import MOTIONS, SKEW_SIZE, Model
from arfeatures.register.planar import fit_poses
from arfeatures.register.projection import pixels, points_at, project, to_camera
from arfeatures.register.solver import OBSERVATION, solve
from tests import scenes

SEEDS = st.integers(0, 2**32 - 1).map(np.random.default_rng)
KINDS = pytest.mark.parametrize("kind", ["homography", "pose", "lens", "shutter", "bent", "cylinder", "cone"])


def random_model(kind, rng):
    distance = rng.uniform(3, 20)
    at = scenes.pose(distance, *rng.uniform(-0.2, 0.2, 2) * distance, rng.uniform(0, 60), *rng.uniform(0, 360, 2))
    curvature, taper = rng.uniform(0.5, 3) * (kind in ("cylinder", "cone")), rng.uniform(-0.3, 0.3) * (kind == "cone")
    camera = ar.Camera(scenes.CAMERA.matrix, (640, 480), [-0.2, 0.05, 0, 0] if kind == "lens" else None)
    model = Model(
        np.array([((1, 0.7), np.eye(3, 4), curvature, taper)], SURFACE),
        np.eye(3, 4),
        camera.replace(mirrored=rng.random() < 0.5).lens,
        optics=3 * (kind == "lens"),
        bend=rng.normal(0, 0.25, BEND_SIZE * (kind == "bent")),
        skew=rng.normal(0, 0.05, SKEW_SIZE * (kind == "shutter")),
    )
    return model.placed(np.column_stack([at.rotation[:, 0], -at.rotation[:, 1], at.translation]), kind != "homography")


def pixels_under(model, places):
    project(model, points := points_at(0, places))
    return pixels(points)


@KINDS
@given(rng=SEEDS)
def test_jacobians_and_local_maps_are_the_derivatives_of_pixels(kind, rng):
    model, places = random_model(kind, rng), rng.uniform(-0.7, 0.7, (6, 2))
    jacobians = project(model, points := points_at(0, places))
    for column, step in enumerate(1e-5 * np.eye(model.dof)):
        slope = (pixels_under(model.stepped(step), places) - pixels_under(model.stepped(-step), places)) / 2e-5
        np.testing.assert_allclose(jacobians[..., column], slope, rtol=1e-3, atol=0.02)
    for axis, step in zip("uv", 1e-5 * np.eye(2), strict=True):
        slope = (pixels_under(model, places + step) - pixels_under(model, places - step)) / 2e-5
        np.testing.assert_allclose(np.column_stack([points[f"x{axis}"], points[f"y{axis}"]]), slope, atol=0.02)


@KINDS
@given(rng=SEEDS)
def test_steps_round_trip(kind, rng):
    model = random_model(kind, rng)
    step = rng.uniform(-0.1, 0.1, model.dof)
    np.testing.assert_allclose(model.step_to(model.stepped(step)), step, atol=1e-8)


@given(SEEDS)
def test_a_sheet_bent_along_one_direction_is_an_arc_that_does_not_stretch(rng):
    curvature, angle, places = rng.uniform(0.1, 1.1), rng.uniform(0, np.pi), rng.uniform(-0.9, 0.9, (8, 2))
    direction = np.array([np.cos(angle), np.sin(angle)])
    bend = curvature * np.array([direction[0] ** 2, direction.prod(), direction[1] ** 2, 0, 0, 0, 0])
    model, along = random_model("bent", rng)._replace(placement=np.eye(3, 4), bend=bend), places @ direction
    arc = np.column_stack(
        [
            places + np.outer(np.sin(curvature * along) / curvature - along, direction),
            (1 - np.cos(curvature * along)) / curvature,
        ]
    )
    np.testing.assert_allclose(to_camera(model, np.column_stack([places, 0 * along])), arc, atol=1e-4)


@given(SEEDS)
def test_an_exact_homography_gives_its_pose_back(rng):
    pose = random_model("pose", rng)
    homography = pose.placed(pose.axes, spatial=False).placement
    best = min(fit_poses(homography, np.eye(MOTIONS) * 1e9), key=lambda fit: fit.misfit)
    np.testing.assert_allclose(best.placement, pose.placement, atol=1e-4 * pose.placement[2, 3])
    assert np.linalg.norm(cv2.Rodrigues(best.placement[:, :3] @ pose.placement[:, :3].T)[0]) < 1e-4


@pytest.mark.parametrize("dof", [2, 8, 15])
@given(rng=SEEDS)
def test_the_solver_ignores_half_of_its_observations_at_any_width(dof, rng):
    # As in a real model, a few unknowns move the points most.
    jacobians, step = rng.normal(size=(80, 2, dof)) * np.where(np.arange(dof) < 4, 100, 8), rng.normal(0, 0.02, dof)
    seen = jacobians @ step + rng.normal(0, 0.05, (80, 2))
    seen[:40] += rng.choice([-1, 1], (40, 2)) * rng.uniform(2, 10, (40, 2))
    observations = np.zeros(80, OBSERVATION)
    observations["dx"], observations["dy"] = seen.T
    observations[["xx", "yy", "precision", "trust"]] = 1, 1, 400, 1
    solution = solve(observations, jacobians, np.eye(dof) / 0.02**2, np.eye(dof))
    assert not observations["support"][:40].any() and observations["support"][40:].all()
    assert np.abs(jacobians @ (solution.step - step)).max() < 0.2
    np.testing.assert_allclose(solution.covariance @ solution.information, np.eye(dof), atol=1e-6)
