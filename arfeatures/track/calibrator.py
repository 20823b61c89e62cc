"""Learns what is not known of a camera while tracking, from the views that really constrain it.

A print may be stretched, which in any one view looks like another focal length. So each target's stretch is an unknown
too, and like views count only once, since their errors repeat. Each view is kept as normal equations over that stretch
and the lens's `optics_of`, with all else marginalised.
"""

import math
from collections.abc import Sequence

import numpy as np

from arfeatures.catalogue.target import Target
from arfeatures.geometry.camera import TYPICAL_FOCAL, Camera
from arfeatures.geometry.lens import optics_of
from arfeatures.geometry.linalg import marginal
from arfeatures.geometry.surfaces import BEND_SIZE
from arfeatures.images import Size
from arfeatures.register.elaboration import LENS_SPREAD, MAX_MISFIT, misses
from arfeatures.register.estimate import Estimate
from arfeatures.register.model import MOTIONS, STRETCH, Model
from arfeatures.register.planar import fit_poses
from arfeatures.register.priors import FREE, believe, coordinates, prior
from arfeatures.register.refit import refit

FOCAL_SPREAD, EXIF_SPREAD = 0.25, 0.03  # of the logarithm of real cameras' focal lengths, and around what EXIF says
STRAIN_SPREAD = (0.025, 0.0005)  # of real prints' stretch and shear, each half of the relative change
UNEVENNESS = 0.002  # the curvature per unit of a sheet that passes for flat
#: Of the stretch and the optics: an unknown principal point, among other things, leaves this in any view.
VIEW_ERROR = np.array([0.0005, 0.02, 0.02, 0.05])
VIEW_STEP = 0.1  # radians, within which views are alike
LOOK_INTERVAL = 5  # frames between looks at a target that moves
CONFLICT = 25.0  # squared standard deviations that a zoom, or a lens that is not perfect, must show
MAX_CHANGE = 0.03  # of the focal length in one frame
MAX_VIEWS = 200
OUTLIER = 3.0  # spreads by which a view may differ from what is known
ROUGHNESS_KEPT, MAX_ROUGHNESS = 0.95, 20.0  # from one look to the next, of a factor on VIEW_ERROR

type Views = dict[tuple[Target, tuple[int, ...]], np.ndarray]
_KEPT = [STRETCH, MOTIONS, MOTIONS + 1, MOTIONS + 2]


class Calibrator:
    def __init__(self, given: Camera | None, mirrored: bool, focal: float | None = None) -> None:
        """`focal` is what a photo says of itself, in long sides."""
        self._given, self._mirrored, self._quarters = given, mirrored, 0
        self.camera: Camera | None = None
        self.has_learnt = False
        focal_spread = 1 / FREE**2 if given else EXIF_SPREAD if focal else FOCAL_SPREAD
        focal = given.matrix[0, 0] / max(given.size) if given else focal or TYPICAL_FOCAL
        self._expected, self._spread = np.array([math.log(focal), 0, 0]), np.array([focal_spread, *LENS_SPREAD])
        self._optics, self._focal_error = self._expected, 0.0 if given else focal_spread
        self._views: Views = {}
        self._last: Model | None = None
        self._waited, self._roughness = 0, 0.0

    def camera_for(self, size: Size) -> Camera:
        """For frames of this size. Cameras keep their long side's field of view across modes, and when they turn."""
        if self.camera is None or self.camera.size != size:
            self.camera = self._camera(size, self._shown(), self._quarters)
        return self.camera

    def is_turned(self, size: Size) -> bool:
        return self.camera is not None and not self.camera.fits(size) and self.camera.fits(size[::-1])

    def turned_cameras(self, size: Size) -> dict[int, Camera]:
        """For a turn either way, in clockwise quarters."""
        return {quarters: self._camera(size, self._shown(), self._quarters + quarters) for quarters in (1, -1)}

    def turn(self, quarters: int) -> None:
        self._quarters, self._last = (self._quarters + quarters) % 4 if quarters else 0, None

    def learn(self, estimates: Sequence[Estimate]) -> Camera:
        """Take in a frame's targets, and give the camera to report them with."""
        assert self.camera
        if not estimates or (self._given and not self._given.has_unknown_lens):
            return self.camera
        first, self._waited = not self._views, self._waited + 1
        if self._is_worth_a_look(estimates[0]):
            for estimate in estimates:
                self._observe(estimate)
            self._last, self._waited = estimates[0].model, 0
        if self._views and np.abs(change := self._optics - (shown := self._shown())).max() > 1e-3:
            change[0] = change[0] if first else min(max(change[0], -MAX_CHANGE), MAX_CHANGE)
            self.camera, self.has_learnt = self._camera(self.camera.size, shown + change, self._quarters), True
        return self.camera

    def _shown(self) -> np.ndarray:
        """The optics that poses have been reported with."""
        if self.camera is None:
            return self._optics
        return (
            np.array([self._expected[0], *optics_of(self.camera.lens)[1:]])
            if self._given
            else optics_of(self.camera.lens)
        )

    def _camera(self, size: Size, optics: np.ndarray, quarters: int) -> Camera:
        focal = math.exp(optics[0])
        if camera := self._given:
            if not camera.fits(size) and camera.fits(size[::-1]):
                camera = camera.turned(quarters * (quarters % 2))
            elif quarters % 4 == 2:
                camera = camera.turned(2)
            camera = camera.scaled_to(size)
        else:
            camera = Camera.from_focal(focal * max(size), size).replace(focal_error=self._focal_error)
        if camera.has_unknown_lens and optics[1:].any():
            camera = camera.replace(distortion=np.append(optics[1:] * (focal**2, focal**4), np.zeros(6)), learnt=True)
        return camera.replace(mirrored=True) if self._mirrored else camera

    def _is_worth_a_look(self, estimate: Estimate) -> bool:
        model = estimate.model
        if model.optics:
            return True
        if self._given and not any(self._optics.tolist()[1:]) and not misses(estimate, 0.5):
            return False
        if self._last is None:
            return True
        if self._waited < (LOOK_INTERVAL if self._focal_error < FOCAL_SPREAD / 4 else 2):
            return False
        return (
            model.kind != self._last.kind
            or np.abs(model.step_to(self._last.seen_through(model.lens))).max() > VIEW_STEP / 10
        )

    def _observe(self, estimate: Estimate) -> None:
        system, model = self._view(estimate)
        origin = model.placement[:, 3]
        angles = np.append(origin @ model.placement[:, :2] / np.linalg.norm(origin), origin[:2] / origin[2] / 2)
        key = estimate.target, tuple(np.rint(angles / VIEW_STEP).astype(int).tolist())
        optics, _, alone = self._solve({key: system})
        if not (np.abs(np.array([optics, optics_of(model.lens)]) - self._optics) < OUTLIER * self._spread + 1e-3).all():
            return  # its fit has gone astray
        before = self._views.copy()
        self._views.pop(key, None)
        if before and self._solve(before, system, estimate.target)[2] - self._solve(before)[2] - alone > CONFLICT:
            self._views = {view: each / 10 for view, each in self._views.items()}
        self._views = dict([*self._views.items(), (key, system)][-MAX_VIEWS:])
        optics, covariance, _ = self._solve(self._views)
        pull = np.linalg.solve(covariance[1:, 1:], optics[1:])
        if pull @ optics[1:] < CONFLICT:  # the simplest lens that the views support
            optics = np.array([optics[0] - covariance[0, 1:] @ pull, 0, 0])
        self._optics, self._focal_error = optics, 0.0 if self._given else math.sqrt(covariance[0, 0])
        assert self.camera
        self.camera = (
            self.camera if self._given else self.camera.replace(focal_error=self._focal_error, lens=self.camera.lens)
        )

    def _view(self, estimate: Estimate) -> tuple[np.ndarray, Model]:
        assert estimate.patches
        model, flat = estimate.model, estimate.target.is_flat
        if not model.spatial:
            pose = min(
                fit_poses(model.placement, estimate.information[:MOTIONS, :MOTIONS].copy()),
                key=lambda fit: fit.misfit,
            )
            model = model.placed(pose.placement[:, [0, 1, 3]] if pose.misfit < CONFLICT else model.axes, spatial=True)
        unevenness = UNEVENNESS + np.abs(model.bend).max(initial=0)
        model = model._replace(optics=3, bend=model.bend if len(model.bend) or not flat else np.zeros(BEND_SIZE))
        skew = estimate.belief.deviation[estimate.model.parts[2]] if estimate.belief else FREE
        belief = believe(model, STRAIN_SPREAD if flat else STRAIN_SPREAD[1], self._spread, unevenness, skew)
        belief.mean[model.parts[0]] = self._optics
        fit = refit(model, belief, estimate.patches)
        belief.deviation[_KEPT[not flat :]] = FREE
        system = marginal(
            fit.evidence / max(1, fit.cost / (2 * len(estimate.patches.points))) + prior(fit.model, belief), _KEPT
        )
        system[:, -1] += system[:, :-1] @ (coordinates(fit.model)[_KEPT] - (0, *self._expected))
        # What no model of ours fits, such as a wavy sheet, misleads by as much as it misses, and goes on doing so.
        roughness = (
            min(fit.misfit, estimate.misfit) * 2**estimate.level / MAX_MISFIT
        ) ** 2 + unevenness / UNEVENNESS / 20
        self._roughness = max(min(roughness, MAX_ROUGHNESS), ROUGHNESS_KEPT * self._roughness)
        errors = VIEW_ERROR * (1 + max(roughness, self._roughness))
        return np.linalg.solve(np.eye(len(_KEPT)) + system[:, :-1] * errors**2, system), fit.model

    def _solve(
        self, views: Views, more: np.ndarray | None = None, of: Target | None = None
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """The optics, their covariance, and the least cost up to a constant for each view."""
        by_target = {} if more is None else {of: more}
        for (target, _), system in views.items():
            by_target[target] = by_target[target] + system if target in by_target else system
        total, cost = np.eye(3, 4) / self._spread[:, None] ** 2, 0.0
        for system in by_target.values():
            stretch = system[0, 0] + STRAIN_SPREAD[0] ** -2
            total, cost = (
                total + system[1:, 1:] - np.outer(system[1:, 0], system[0, 1:]) / stretch,
                cost - system[0, -1] ** 2 / stretch,
            )
        covariance = np.linalg.inv(total[:, :-1])
        return self._expected + covariance @ total[:, -1], covariance, cost - total[:, -1] @ covariance @ total[:, -1]
