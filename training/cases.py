"""Rendered cases for the verifier: what the tracker registers in a scene, and the truth about it and its cells."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

import arfeatures as ar
from arfeatures import geometry, images
from arfeatures.catalogue.views import to_units
from arfeatures.register.estimate import Estimate
from arfeatures.register.frame import FramePyramid
from arfeatures.register.hypotheses import hypotheses
from arfeatures.register.model import MOTIONS, Model
from arfeatures.register.priors import looseness
from arfeatures.register.projection import pixels
from arfeatures.register.schedule import hypothesis, register, spread
from arfeatures.register.template import Template
from arfeatures.register.voting import Ballot
from arfeatures.render import synthetic
from arfeatures.verify.residuals import Cells, compare
from arfeatures.verify.verdict import CONTRADICTING, COVERED, MATCHING, is_plausible, summarize
from benchmarks import prints, scenes, wear
from benchmarks.prints import Rng
from training import pictures

TARGET, ANOTHER_PRINT, ABSENT, UNDECIDED = 0, 1, 2, -1
NOT_MATCHING = 3  # a cell's truth, beside the verifier's labels and UNDECIDED
KINDS = (
    *["photo"] * 6,
    *["card", "page", "qr", "marker"] * 2,
    "cover",
    "sign",
    "sign",
    "emblem",
    "form",
    "form",
    "drawing",
    "mirror",
)
PLOTS = (*["plain", "covered", "covered", "worn", "twin", "twin"] * 2, "sticker", "excerpt", "edition", "stranger")
EDITED = ("photo", "cover", "mirror")  # the kinds that come in editions
RIGHT, WRONG = 3.0, 7.0  # pixels of error
STICKER, OTHER_PRINT = 0.08, 0.16  # shares of a picture: up to one a change is a sticker, from the other another print
SOUGHT, HYPOTHESES = ("twin", "stranger", "edition", "worn", "sticker"), 5  # the plots that are searched, and how far


class Case(NamedTuple):
    cues: np.ndarray
    seen: np.ndarray
    summary: np.ndarray
    labels: np.ndarray
    verdict: int
    plot: str


class Scene(NamedTuple):
    frame: np.ndarray
    camera: ar.Camera
    homography: np.ndarray  # from the picture's units
    hidden: np.ndarray  # over the frame, from 0 to 1


@functools.cache
def _stock(number: int) -> np.ndarray:
    return images.to_bgr(pictures.picture(np.random.default_rng([7, number])).astype(np.uint8))


def art(rng: Rng, size: images.Size) -> np.ndarray:
    """Part of a training picture, often with a plain part, as skies and walls are."""
    source = np.rot90(_stock(int(rng.integers(300))), rng.integers(4))
    width, height = (np.array(size) * pictures.SIDE * rng.uniform(0.5, 1) / max(size)).astype(int).clip(2)
    left, top = rng.integers(0, (pictures.SIDE - width + 1, pictures.SIDE - height + 1))
    part = np.ascontiguousarray(source[top : top + height, left : left + width])
    if rng.random() < 0.45:
        detail = (rng.uniform(0, 2) + 3 * wear.clouds(rng, (width, height), 3)).clip(rng.uniform(0, 0.15), 1)
        part = (detail * part + (1 - detail) * (rng.uniform(30, 230) + 12 * wear.clouds(rng, (width, height), 3))).clip(
            0, 255
        )
    return images.resize(part.astype(np.uint8), size)


def cases_of(seed: int) -> list[Case]:
    """One target in many scenes."""
    cv2.setNumThreads(1)
    rng = np.random.default_rng([3, seed])
    kind = rng.choice(KINDS)
    picture = prints.make(kind, seed, 0, art)
    mask = (
        (wear.clouds(rng, images.size_of(picture), 5)[..., 0] > -0.2)
        if kind == "photo" and rng.random() < 0.15
        else None
    )
    try:
        targets = ar.compile_targets(
            {"t": picture}, backend="cpu", masks=None if mask is None else {"t": mask}, progress=False
        )
    except ar.CompileError:
        return []
    template, cases = Template(targets["t"]), []
    with ar.Detector("cpu", 1200) as detector:
        for number, plot in enumerate(PLOTS):
            plot = (
                rng.choice(["worn", "covered"])
                if (plot == "edition" and kind not in EDITED) or (plot == "excerpt" and seed % 2)
                else plot
            )
            shown, changed = _shown(plot, kind, picture, seed, number, rng)
            scene = _film(shown if mask is None else np.dstack([shown, mask * np.uint8(255)]), plot, kind, seed, rng)
            frame = FramePyramid(scene.frame)
            cases += _chance_cases(targets, template, detector, rng) if plot == "stranger" else []
            for estimate in _estimates(targets, template, detector, scene, frame, plot in SOUGHT, rng):
                if not (cells := compare(estimate, frame)).seen.any():
                    continue
                labels, verdict = _truth(cells, scene, changed, plot, kind, template.surfaces["half"][0])
                cases.append(
                    Case(
                        cells.cues.astype(np.float16),
                        cells.seen,
                        summarize(estimate),
                        labels,
                        verdict,
                        f"{plot} {kind}",
                    )
                )
    return cases


def _shown(
    plot: str, kind: str, picture: np.ndarray, seed: int, number: int, rng: Rng
) -> tuple[np.ndarray, np.ndarray]:
    """The print in the scene, and where it is not the target's."""
    size, shown = images.size_of(picture), picture.copy()
    if plot == "stranger":
        shown = images.resize(
            prints.make(kind if rng.random() < 0.7 else rng.choice(KINDS), seed + 10**6, 0, art), size
        )
    elif plot == "twin" and kind != "photo":
        shown = prints.make(kind, seed, 2 * number + 1, art)
    elif plot == "edition":
        shown = _edition(picture, rng)
    elif plot in ("twin", "sticker", "excerpt"):
        share = rng.uniform(*{"twin": (OTHER_PRINT, 0.6), "sticker": (0.01, STICKER), "excerpt": (0.03, 0.22)}[plot])
        sides = np.minimum(np.sqrt(share) * rng.uniform(0.7, 1.4) ** np.array([1, -1]), 0.85)
        corner = rng.uniform(0.06, 0.94 - sides)
        patch = images.resize(
            prints.make(rng.choice(["photo", "photo", "sign", "page"]), seed + number + 10**6, 0, art), size
        )
        plain = plot == "sticker" and rng.random() < 0.3
        (left, top), (right, bottom) = (np.array([corner, corner + sides]) * size).astype(int)
        shown, inner = (
            (patch, picture)
            if plot == "excerpt"
            else (shown, np.full_like(patch, rng.integers(256)) if plain else patch)
        )
        shown[top:bottom, left:right] = inner[top:bottom, left:right]
    small = [
        cv2.GaussianBlur(images.to_grey(images.resize(each, images.scaled_size(size, 0.4))), (0, 0), 0.8)
        for each in (shown, picture)
    ]
    changed = cv2.blur((cv2.absdiff(*small) > 16).astype(np.float32), (int(np.sqrt(small[0].size / 200)),) * 2)
    if plot == "worn" or rng.random() < 0.08:
        usual = {"form": wear.filled_in, "drawing": wear.coloured_in, "card": wear.foiled, "photo": wear.on_screen}.get(
            kind
        )
        others = [wear.on_screen, wear.foiled, wear.glossy, wear.glossy, wear.filled_in]
        shown = (usual if usual and rng.random() < 0.75 else rng.choice(others))(shown, rng)
    return shown, changed


def _edition(picture: np.ndarray, rng: Rng) -> np.ndarray:
    """The same parts, with all but one moved and resized a little."""
    (width, height), shown = images.size_of(picture), picture.copy()
    edges = np.array([0, *np.sort(rng.uniform(0.15, 0.85, rng.integers(1, 4))), 1]) * height
    for band in rng.permutation(len(edges) - 1)[1:]:
        top, bottom = edges[band : band + 2].astype(int)
        move = cv2.getRotationMatrix2D((width / 2, (top + bottom) / 2), 0, np.exp(rng.normal(0, 0.1)))
        move[:, 2] += rng.normal(0, 0.035, 2) * (width, height)
        shown[top:bottom] = cv2.warpAffine(picture, move, (width, height), borderMode=cv2.BORDER_REPLICATE)[top:bottom]
    if rng.random() < 0.5:  # a prize, a price or a library's label
        corner = rng.uniform(0, 0.7, 2)
        prints.inset(shown, (*corner, *(corner + rng.uniform(0.1, 0.3, 2))), art, rng)
    return shown


def _film(shown: np.ndarray, plot: str, kind: str, seed: int, rng: Rng) -> Scene:
    camera = ar.Camera.from_fov(45, (640, 480) if rng.random() < 0.85 else (1120, 630))
    size, view, hardship = (
        images.size_of(shown),
        scenes.View.random(rng),
        rng.choice(["easy", "far", "near", "steep", "dark", "blurred"], p=[0.45, 0.15, 0.08, 0.1, 0.08, 0.14]),
    )
    view = scenes.STILLS[hardship](view, rng.uniform(-0.3, 1.2) if hardship != "far" else rng.uniform(-0.3, 3))
    if rng.random() < 0.12:
        view = dataclasses.replace(view, x=rng.uniform(-0.75, 0.75), span=view.span * rng.uniform(1, 1.6))
    homography = scenes.truth(shown, view.pose(shown, camera), camera)
    ground = (
        art(rng, camera.size)
        if rng.random() < 0.75 and (plot, kind) != ("twin", "cover")
        else synthetic.desk(camera.size, seed) // int(rng.integers(1, 5))
    )
    if rng.random() < 0.25 and (plot, kind) != ("twin", "cover"):  # the source was cropped from a larger print
        margin = cv2.copyMakeBorder(shown, *[border := int(rng.integers(4, 60))] * 4, cv2.BORDER_REPLICATE)
        ground = synthetic.paste(ground, margin, homography @ geometry.translation(-border, -border))
    if rng.random() < 0.2:  # its inks differ, or the source was a poor photo of it
        tones = np.interp(np.arange(256), np.linspace(0, 255, 6), np.linspace(20, 235, 6) + rng.normal(0, 18, 6))
        shown = shown.copy()
        grain = rng.uniform(0, 8) * wear.clouds(rng, size, rng.integers(30, 200))
        shown[..., :3] = (tones.astype(np.float32)[shown[..., :1]] + grain).clip(0, 255)
    if rng.random() < 0.3:  # it is not quite flat
        wobble = (
            wear.clouds(rng, size, rng.integers(3, 6), 2)
            * rng.uniform(0, 1.6)
            * max(size)
            / max(view.span * camera.size[1], 250)
        )
        shown = cv2.remap(
            shown,
            (np.indices(size, np.float32).T + wobble).astype(np.float32),
            None,
            cv2.INTER_LINEAR,
            borderMode=cv2.BORDER_REPLICATE,
        )
    frame, hidden = synthetic.paste(ground, shown, homography), np.zeros_like(ground)
    for layer, placement in _covers(size, plot, kind, seed, rng):
        frame = synthetic.paste(frame, layer, homography @ placement)
        layer = np.dstack([np.full_like(layer[..., :3], 255), images.to_bgra(layer)[..., 3]])
        hidden = synthetic.paste(
            hidden,
            images.resize(layer, (64, 64)),
            homography @ placement @ geometry.rescaling((64, 64), images.size_of(layer)),
        )
    side = max(int(view.span * camera.size[1] / 18), 1)
    return Scene(
        _develop(frame, view, rng),
        camera,
        homography @ np.linalg.inv(to_units(size)),
        cv2.blur(hidden[..., 0] / 255, (side, side)),
    )


def _covers(size: images.Size, plot: str, kind: str, seed: int, rng: Rng) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Layers that reach past the outline, each with its map to the picture's pixels."""
    long, centre = max(size), geometry.translation(size[0] / 2, size[1] / 2)
    if plot == "covered" and rng.random() < 0.75:
        own = rng.random() < 0.25
        layer = prints.make(kind, seed, 99, art) if own else prints.make(rng.choice(KINDS), seed + 2 * 10**6, 0, art)
        if rng.random() < 0.35:
            layer = art(rng, (500, 500))
        if rng.random() < 0.12:
            layer = np.full_like(layer, rng.integers(256))
        angle = np.pi / 2 * rng.integers(4) + rng.normal(0, 0.15) if rng.random() < 0.6 else rng.uniform(0, 7)
        turn = np.array([[np.cos(angle), -np.sin(angle), 0], [np.sin(angle), np.cos(angle), 0], [0, 0, 1]])
        extent = np.abs(turn[:2, 0]) @ size
        width = 1.5 * long * (1 if rng.random() < 0.65 else rng.uniform(0.1, 0.6))
        edge = extent * (rng.uniform(0.1, 0.88) - 0.5 + (width < long / 2) * rng.uniform(0, 0.6))
        place = geometry.translation(edge - 1.5 * long, -width / 2 + (width < long) * rng.uniform(-0.4, 0.4) * long)
        layer = layer[: max(int(len(layer) * width / 1.5 / long), 8)]
        yield layer, centre @ turn @ place @ geometry.rescaling(images.size_of(layer), (1.5 * long, width))
    elif plot == "covered" or rng.random() < 0.25:
        reach = rng.uniform(0.3, 1.1) if plot == "covered" else rng.uniform(0.1, 0.55)
        yield (
            wear.hand((256, 256), reach, rng),
            centre @ geometry.translation(-long, -long) @ geometry.rescaling((512, 512), (2 * long, 2 * long)),
        )


def _develop(frame: np.ndarray, view: scenes.View, rng: Rng) -> np.ndarray:
    """As cameras of all kinds would."""
    light, size = images.to_grey(frame).astype(np.float32), images.size_of(frame)
    if rng.random() < 0.3:
        shade = wear.clouds(rng, size, rng.integers(3, 24))[..., 0] * np.exp(rng.uniform(-1, 3))
        light *= 1 - rng.uniform(0.2, 0.75) * shade.clip(0, 1)
    light = light * rng.uniform(0.7, 1) + rng.uniform(0, 25)
    if abs(smear := view.smear * size[1] * rng.uniform(0.3, 1.5)) > 1 or rng.random() < 0.15:
        kernel, ends = (
            np.zeros((61, 61), np.float32),
            [(round(30 + d.real), round(30 + d.imag)) for d in (smear / 2, -smear / 2)],
        )
        cv2.line(kernel, *ends, 1, 1 if smear else int(np.exp(rng.uniform(0.7, 3))))
        light = cv2.filter2D(light, -1, kernel / kernel.sum())
    light = cv2.GaussianBlur(light, (0, 0), rng.uniform(0.4, 0.8) if rng.random() < 0.7 else rng.uniform(0.8, 1.6))
    light = 255 * (light.clip(0, 255) / 255) ** rng.uniform(0.65, 1.5) * view.gain * rng.uniform(0.7, 1.3)
    light += np.exp(rng.uniform(-0.3, 1.4) + 1.2 * (rng.random() < 0.06)) * rng.standard_normal(light.shape, np.float32)
    if rng.random() < 0.3:
        light += rng.uniform(0.3, 1.5) * (light - cv2.GaussianBlur(light, (0, 0), 1.3))
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 96))]
    return cv2.imdecode(cv2.imencode(".jpg", light.clip(0, 255).astype(np.uint8), quality)[1], cv2.IMREAD_GRAYSCALE)


def _chance_cases(targets: ar.TargetSet, template: Template, detector: ar.Detector, rng: Rng) -> Iterator[Case]:
    """What a persistent search finds in clutter that does not show the target."""
    tiles = [art(rng, (320, 240)) for _ in range(4)]
    frame = FramePyramid(
        _develop(np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])]), scenes.View.random(rng), rng)
    )
    for guess in _searched(targets, template, detector, frame, scenes.CAMERA, 8 * HYPOTHESES):
        if (
            (estimate := register(guess, frame))
            and is_plausible(estimate)
            and (cells := compare(estimate, frame)).seen.any()
        ):
            labels = np.where(cells.seen, NOT_MATCHING, UNDECIDED).astype(np.int8)
            yield Case(cells.cues.astype(np.float16), cells.seen, summarize(estimate), labels, ABSENT, "chance clutter")


def _searched(
    targets: ar.TargetSet, template: Template, detector: ar.Detector, frame: FramePyramid, camera: ar.Camera, count: int
) -> Iterator[Estimate]:
    if len(features := detector.detect(frame.pixels)):
        ballot = Ballot(targets.catalogue.match(features.xy.astype(float), features.axes(), features.descriptors))
        for _ in range(count):
            if ballot.votes.any():
                yield from hypotheses(template, camera.lens, ballot, int(ballot.votes.argmax()))[0]


def _estimates(
    targets: ar.TargetSet,
    template: Template,
    detector: ar.Detector,
    scene: Scene,
    frame: FramePyramid,
    sought: bool,
    rng: Rng,
) -> Iterator[Estimate]:
    """At different places: what following would register, and what a search would."""
    axes = np.linalg.solve(scene.camera.matrix, scene.homography)
    model = Model(template.surfaces, np.eye(3, 4), scene.camera.lens).placed(axes, False)
    covariance = looseness(model) * 0.02**2
    followed = hypothesis(
        template, model.stepped(rng.multivariate_normal(np.zeros(MOTIONS), covariance / 4)), covariance
    )
    places: list[np.ndarray] = []
    for guess in (
        [*_searched(targets, template, detector, frame, scene.camera, HYPOTHESES), followed] if sought else [followed]
    ):
        estimate = register(guess, frame)
        estimate = spread(estimate, frame) if estimate and is_plausible(estimate) and rng.random() < 0.3 else estimate
        if (
            estimate
            and is_plausible(estimate)
            and all(np.abs(np.subtract(estimate.seen.box, box)).max() > RIGHT for box in places)
        ):
            places.append(np.array(estimate.seen.box))
            yield estimate


def _truth(
    cells: Cells, scene: Scene, changed: np.ndarray, plot: str, kind: str, half: np.ndarray
) -> tuple[np.ndarray, int]:
    points = cells.points[cells.seen]
    places, labels = np.column_stack([points["u"], points["v"]]), np.full(cells.seen.shape, UNDECIDED, np.int8)
    error = np.sqrt(((geometry.transform(scene.homography, places) - pixels(points)) ** 2).sum(axis=1).mean())
    if plot == "edition" and error < 0.15 * np.ptp(pixels(points), axis=0).max():
        return labels, TARGET
    if error > WRONG or plot == "stranger":
        labels[cells.seen] = NOT_MATCHING if plot == "stranger" or kind == "photo" else UNDECIDED
        return labels, ABSENT
    if error > RIGHT:
        return labels, ANOTHER_PRINT if plot == "twin" else UNDECIDED
    x, y = pixels(points).clip(0, np.array(scene.camera.size) - 1).astype(int).T
    column, row = ((places / half + 1) / 2 * images.size_of(changed)).astype(int).T
    hidden, changed = scene.hidden[y, x], changed[row, column]
    choices = [hidden > 0.7, hidden > 0.2, changed > (0.3 if plot == "sticker" else 0.12), changed > 0.03]
    labels[cells.seen] = own = np.select(choices, [COVERED, UNDECIDED, CONTRADICTING, UNDECIDED], MATCHING)
    if plot == "excerpt":
        return labels, ANOTHER_PRINT
    if plot != "twin":
        return labels, TARGET
    enough = (
        4
        if kind in ("qr", "marker", "page", "mirror", "form")
        else OTHER_PRINT * len(own) * (0.6 if kind == "sign" else 1)
    )
    return labels, ANOTHER_PRINT if (own == CONTRADICTING).sum() >= enough else UNDECIDED
