"""Pictures of features, targets and pyramids, as BGR arrays."""

import textwrap
from collections.abc import Sequence

import cv2
import numpy as np

from arfeatures import geometry, images
from arfeatures.catalogue.face import Face
from arfeatures.catalogue.quality import Quality
from arfeatures.catalogue.target import Target
from arfeatures.catalogue.views import POSITION_SCALE, to_units
from arfeatures.detect.features import Features, Inspection
from arfeatures.render.draw import GREEN, ORANGE, draw, draw_text
from arfeatures.render.synthetic import SHARES, paste_mesh
from arfeatures.track.explanation import Explanation
from arfeatures.track.track import Track

PANEL_SIDE = 480  # pixels
MAX_FIGURE_SIDE = 1000  # pixels
USEFUL_HEAT = 0.15  # where the heatmap is darker, a feature is too faint to outlast noise
FEATURE_SPACING = 14  # pixels; many views describe the same place
LABEL_COLOURS = {
    "matching": GREEN,
    "covered": (255, 140, 40),
    "contradicting": (50, 50, 255),
    "unresolved": (160, 160, 160),
}


def features_figure(features: Features) -> np.ndarray:
    """Each feature as a circle of its size, with a spoke at its angle."""
    blank = np.zeros(features.xy.max(axis=0, initial=15).astype(int)[::-1] + 16, np.uint8)
    grey = blank if features.image is None else features.image
    factor = min(1, MAX_FIGURE_SIDE / max(grey.shape))
    figure = images.to_bgr(images.resize(grey, images.scaled_size(images.size_of(grey), factor)))
    for centre, spoke in zip(16 * factor * features.xy, 16 * 1.4 * factor * features.axes()[:, :, 0], strict=True):
        start, end = np.rint([centre, centre + spoke]).astype(int).tolist()
        cv2.circle(figure, start, round(float(np.hypot(*spoke))), GREEN, 1, cv2.LINE_AA, 4)
        cv2.line(figure, start, end, GREEN, 1, cv2.LINE_AA, 4)
    return figure


def target_figure(target: Target) -> np.ndarray:
    """Each picture with the features that matter, larger where they count more, beside its heatmap."""
    rows = [captioned(_face_figure(face), [face.name] * bool(face.name)) for face in target.faces]
    width = max(row.shape[1] for row in rows)
    return np.vstack([np.pad(row, ((0, 0), (0, width - row.shape[1]), (0, 0))) for row in rows])


def _face_figure(face: Face) -> np.ndarray:
    picture = _panel(face.picture.bgr())
    dotted, size = picture.copy(), images.size_of(picture)
    places = geometry.transform(np.linalg.inv(to_units(size)), face.features["place"] / POSITION_SCALE)
    places = places.round().astype(int).clip(0, np.subtract(size, 1))
    heat = images.resize(face.quality.heatmap, size)[places[:, 1], places[:, 0]]
    taken = np.zeros(size[::-1], np.uint8)
    for index in np.argsort(-heat)[: np.count_nonzero(heat > USEFUL_HEAT)]:
        if not taken[(point := places[index].tolist())[1], point[0]]:
            cv2.circle(taken, point, FEATURE_SPACING, (1,), -1)
            for colour, thickness in (((0, 0, 0), 3), (GREEN, 1)):
                cv2.circle(dotted, point, round(2 + 5 * float(heat[index])), colour, thickness, cv2.LINE_AA)
    return np.hstack([dotted, heatmap_figure(picture, face.quality)])


def tracks_figure(tracks: Sequence[Track]) -> np.ndarray:
    """Each target's picture where the frame shows it. Tracks do not keep their frame, which would hold its memory."""
    figure = np.full((*tracks[0].camera.size[::-1], 3), 110, np.uint8)
    for track in sorted(tracks, key=lambda track: -track.pose.translation[2]):
        side = -1 if track.camera.mirrored else 1
        for face in track.target.faces:
            pixels = track.project(face.points(SHARES).reshape(-1, 3)).reshape(SHARES.shape)
            figure = paste_mesh(figure, face.picture.bgr()[:, ::side], pixels[:, ::side])
    factor = min(1, MAX_FIGURE_SIDE / max(figure.shape))
    return images.resize(draw(figure, tracks), images.scaled_size(images.size_of(figure), factor))


def heatmap_figure(picture: np.ndarray, quality: Quality) -> np.ndarray:
    """Bright where the picture has usable detail."""
    picture = _panel(picture)
    heat = images.resize(np.rint(255 * quality.heatmap).astype(np.uint8), images.size_of(picture))
    grey = images.to_bgr(images.to_grey(picture))
    return cv2.addWeighted(cv2.applyColorMap(heat, cv2.COLORMAP_INFERNO), 0.8, grey, 0.2, 0)


def captioned(figure: np.ndarray, lines: list[str]) -> np.ndarray:
    wrapped = [part for line in lines for part in textwrap.wrap(line, max(figure.shape[1] // 7, 8))]
    strips = [np.zeros((20, figure.shape[1], 3), np.uint8) for _ in wrapped]
    for strip, line in zip(strips, wrapped, strict=True):
        draw_text(strip, line, (4, 20))
    return np.vstack([figure, *strips])


def pyramid_figure(inspection: Inspection) -> np.ndarray:
    """The differences of Gaussians, an octave to a row, with the extrema kept in each."""
    rows = []
    for octave, layers in enumerate(inspection.differences):
        size = images.scaled_size(layers.shape[:0:-1], MAX_FIGURE_SIDE / len(layers) / max(layers.shape[1:]))
        shades = (128 + layers * 40 / (layers.std() + 1e-6)).clip(0, 255).astype(np.uint8)
        tiles = [images.to_bgr(images.resize(shade, size)) for shade in shades]
        for x, y, layer, _ in inspection.extrema[inspection.extrema[:, 3] == octave].tolist():
            point = (int((x + 0.5) * size[0] / layers.shape[2]), int((y + 0.5) * size[1] / layers.shape[1]))
            cv2.circle(tiles[layer], point, 1 + octave // 2, ORANGE, -1, cv2.LINE_AA)
        rows.append(np.hstack(tiles))
    return np.vstack([images.resize(row, images.size_of(rows[0])) for row in rows])


def explanation_figure(explanation: Explanation) -> np.ndarray:
    """The frame with each candidate's cells tinted by their labels, and its matches as dots. A key lies below."""
    factor = min(1, MAX_FIGURE_SIDE / max(explanation.image.shape))
    frame = images.resize(explanation.image, images.scaled_size(images.size_of(explanation.image), factor))
    frame = frame if frame.shape[2:] == (3,) else images.to_bgr(frame)
    tinted = frame.copy()
    for finding in explanation.candidates[::-1]:
        for label, colour in LABEL_COLOURS.items():
            for outline in finding.outlines[finding.cells == label]:
                cv2.fillConvexPoly(tinted, np.rint(factor * outline).astype(np.int32), colour)
    figure = cv2.addWeighted(frame, 0.55, tinted, 0.45, 0)
    for finding in explanation.candidates:
        for point in np.rint(factor * finding.matches).astype(int).tolist():
            cv2.circle(figure, point, 3, (0, 0, 0), -1, cv2.LINE_AA)
            cv2.circle(figure, point, 2, (255, 255, 255), -1, cv2.LINE_AA)
    key = np.zeros((20, figure.shape[1], 3), np.uint8)
    for place, (label, colour) in enumerate(LABEL_COLOURS.items()):
        key[4:16, 4 + 120 * place : 16 + 120 * place] = colour
        draw_text(key, label, (18 + 120 * place, 20))
    return np.vstack([figure, key])


def _panel(picture: np.ndarray) -> np.ndarray:
    size = images.size_of(picture)
    return images.resize(picture, images.scaled_size(size, PANEL_SIDE / max(size)))
