"""Chooses the simplest model that the frame supports: rigid, rigid behind an unknown lens, or a bent sheet."""

import math

import numpy as np

from arfeatures.geometry.camera import Camera
from arfeatures.geometry.surfaces import BEND_SIZE, FLAT
from arfeatures.register.estimate import Estimate
from arfeatures.register.frame import FramePyramid
from arfeatures.register.model import MOTIONS, Model
from arfeatures.register.patches import TOLERANCE
from arfeatures.register.planar import facing_pose, reflected
from arfeatures.register.priors import FREE, SOLID_STRAIN, Belief, believe
from arfeatures.register.refit import Fit, refit
from arfeatures.register.schedule import loosened, register
from arfeatures.register.solver import CLEAR_MAJORITY

MIN_MISFIT, MAX_MISFIT = 0.08, 0.25  # pixels; a model that misses its patches by less in a sharp frame is good enough
GAIN = 0.7  # of the simpler model's misfit, below which a richer one must come
BEND_SPREAD = 0.4  # of real sheets' curvature per unit, and of its slope
SHEET_STRAIN = 0.01  # that a rough camera or a stretched print leaves
LENS_SPREAD = (0.4, 0.15)  # of real lenses' k1 and k2, as in `optics_of`
MAX_ROUNDS = 3
WAVY = 0.85  # of a coarser level's agreement, below which a finer one has lost part of the sheet


def simplest(estimate: Estimate, frame: FramePyramid, camera: Camera) -> Estimate:
    """Other models are fitted to the patches in hand, which is cheap. Only one that fits better is registered anew.

    A richer model then reaches further patches, so the choice is made again on those.
    """
    for _ in range(MAX_ROUNDS):
        if not (misses(estimate) or len(estimate.model.bend)) or estimate.evidence < 2 * BEND_SIZE:
            break
        fits = (_other_sheets if estimate.target.is_flat else _other_optics)(estimate, camera)
        grown = [
            found
            for fit in fits
            if (found := register(loosened(estimate, fit.model, fit.covariance, fit.belief, 2.0), frame))
        ]
        best = max(grown, key=lambda each: each.share, default=None)
        if not best or best.share < (0.9 if best.model.dof < estimate.model.dof else 1) * estimate.share:
            break
        estimate = best
    return _on_suitable_level(estimate, frame)


def _on_suitable_level(estimate: Estimate, frame: FramePyramid) -> Estimate:
    """On wavy paper a fine level fits one part and misses the rest. A coarser one fits all of it roughly."""

    def on(floor: int) -> Estimate | None:
        guess = loosened(estimate, estimate.model, estimate.covariance, estimate.belief, 2.0 * 2**floor)
        return register(guess._replace(floor=floor), frame)

    if estimate.floor and (finer := on(estimate.floor - 1)) and finer.share > WAVY * estimate.share:
        return finer
    if misses(estimate) and estimate.share < WAVY and (coarser := on(estimate.level + 1)):
        return coarser if estimate.share < WAVY * coarser.share else estimate
    return estimate


def misses(estimate: Estimate, share: float = 1.0) -> bool:
    """By more than that share of what is allowed."""
    return estimate.misfit > share * _allowed(estimate)


def _allowed(estimate: Estimate) -> float:
    """Blur, which is never modelled exactly, moves patches too. A bend shows less, the smaller the part that agrees."""
    sharp = max(MAX_MISFIT * min(estimate.share / CLEAR_MAJORITY, 1) ** 2, MIN_MISFIT)
    return sharp * math.sqrt(max((estimate.blur[0] + estimate.blur[2]) / 2, 1))


def _other_optics(estimate: Estimate, camera: Camera) -> list[Fit]:
    """A solid's shape is known, so only the camera can be to blame."""
    assert estimate.patches
    if estimate.model.optics or not (camera.focal_error or camera.has_unknown_lens):
        return []
    model = estimate.model._replace(optics=3)
    spread = np.array([camera.focal_error, *np.multiply(LENS_SPREAD, camera.has_unknown_lens)]).clip(1 / FREE)
    skew = estimate.belief.deviation[estimate.model.parts[2]] if estimate.belief else FREE
    fit = refit(model, believe(model, SOLID_STRAIN, spread, skew=skew), estimate.patches)
    return [fit] if fit.misfit * TOLERANCE * 2**estimate.level < GAIN * estimate.misfit else []


def _other_sheets(estimate: Estimate, camera: Camera) -> list[Fit]:
    assert estimate.patches
    model, patches, good = estimate.model, estimate.patches, _allowed(estimate) / TOLERANCE / 2**estimate.level
    flat = model._replace(bend=FLAT, optics=0).placed(model.axes, spatial=False)
    bent = model if len(model.bend) else facing_pose(flat)._replace(bend=np.zeros(BEND_SIZE))
    fits = [refit(flat, _belief(flat, estimate), patches)]
    if camera.has_unknown_lens:
        behind_lens = fits[0].model._replace(optics=3)
        fits.append(refit(behind_lens, _belief(behind_lens, estimate), patches))
    fits.append(refit(bent, _belief(bent, estimate), patches))
    fits.append(refit(other := reflected(fits[-1].model), _belief(other, estimate), patches))
    least = min(fit.misfit for fit in fits)
    chosen = next(fit for fit in fits if fit.misfit <= max(GAIN * good, least / GAIN))
    if not len(chosen.model.bend):
        return [chosen] if chosen.model.kind != model.kind else []
    if not len(model.bend):  # a part of a sheet says little about which way it bends
        return fits[-2:]
    return [fits[-1]] if fits[-1].cost < GAIN * fits[-2].cost else []


def _belief(model: Model, estimate: Estimate) -> Belief | None:
    if model.dof == MOTIONS:
        return None
    belief = believe(model, SHEET_STRAIN if model.spatial else FREE, (1 / FREE, *LENS_SPREAD), BEND_SPREAD)
    belief.mean[model.parts[1]] = 0
    for own, known in zip(belief, estimate.belief or belief, strict=True):
        own[model.parts[2]] = known[len(known) - len(model.skew) :]
    return belief
