"""Our results as HTML, for Jupyter. Users' text is escaped."""

import base64
import itertools
from collections.abc import Callable, Iterable, Sequence
from html import escape
from typing import Any

import cv2
import numpy as np

from arfeatures import images
from arfeatures.catalogue.target import Target
from arfeatures.catalogue.target_set import TargetSet
from arfeatures.detect.features import Features, Inspection
from arfeatures.displayable import Drawn, to_html
from arfeatures.errors import ArFeaturesError
from arfeatures.io.recording import VideoWriter
from arfeatures.render import figures
from arfeatures.render.draw import draw
from arfeatures.track.explanation import Explanation
from arfeatures.track.track import Track, Tracks
from arfeatures.track.tracker import Tracker

THUMBNAIL_SIDE = 72  # pixels
MAX_ROWS = 40
MAX_VIDEO_BYTES = 50_000_000
TRACK_HEADS = ("", "name", "id", "confidence", "translation", "corners")


def webcam(
    tracker: Tracker, paint: Callable[[np.ndarray, Sequence[Track]], np.ndarray] = draw, size: images.Size = (640, 480)
) -> Any:
    """A notebook widget that tracks the browser's camera, also with a remote kernel. It needs the `notebooks` extra.

    Parameters
    ----------
    tracker
        It processes each frame. The widget's `tracks` are the latest.
    paint
        Makes the BGR picture to show from a frame and its tracks, as `draw` and `Compositor.render` do.
    size
        The (width, height) in pixels to ask the camera for.
    """
    try:
        from arfeatures.render.webcam import Webcam
    except ImportError as error:
        raise ArFeaturesError("the webcam widget needs anywidget: install arfeatures[notebooks]") from error
    return Webcam(tracker, paint, size)


@to_html.register
def _drawn(frame: Drawn) -> str | None:
    is_picture = frame.dtype == np.uint8 and frame.size and frame.ndim >= 2 and frame.shape[2:] in ((), (3,), (4,))
    return _picture(frame) if is_picture else None


@to_html.register
def _features(features: Features) -> str:
    return f"<p>{len(features)} features</p>{_picture(figures.features_figure(features))}"


@to_html.register
def _inspection(inspection: Inspection) -> str:
    title = (
        f"<p>Differences of Gaussians in {len(inspection.differences)} octaves, finest first, with their extrema</p>"
    )
    return title + _picture(figures.pyramid_figure(inspection)) + _features(inspection.features)


@to_html.register
def _target(target: Target) -> str:
    advice = "".join(f"<li>{escape(line)}</li>" for line in target.quality.advice)
    title = f"<p><b>{_texts(target.name)[0]}</b> scores {target.quality.score} of 100</p>"
    return f"{title}{_picture(figures.target_figure(target))}<ul>{advice}</ul>"


@to_html.register
def _target_set(targets: TargetSet) -> str:
    rows = [
        [
            _thumbnail(t),
            *_texts(
                t.name, t.shape, "{}x{}".format(*t.size), f"{t.width:g}", t.quality.score, " ".join(t.quality.advice)
            ),
        ]
        for t in itertools.islice(targets.values(), MAX_ROWS)
    ]
    more = f"<p>and {len(targets) - MAX_ROWS} more</p>" * (len(targets) > MAX_ROWS)
    return _table(["", "name", "shape", "pixels", "width", "score", "advice"], rows) + more


@to_html.register
def _track(track: Track) -> str:
    return _table(TRACK_HEADS, [_track_row(track)])


@to_html.register
def _tracks(tracks: Tracks) -> str:
    if not tracks:
        return "<p>No target is found. <code>Tracker.explain</code> says why.</p>"
    return _picture(figures.tracks_figure(tracks)) + _table(TRACK_HEADS, map(_track_row, tracks[:MAX_ROWS]))


def _track_row(track: Track) -> list[str]:
    numbers = (np.round(v, digits).tolist() for v, digits in ((track.pose.translation, 3), (track.corners, 1)))
    return [_thumbnail(track.target), *_texts(track.name, track.id, f"{track.confidence:.2f}", *numbers)]


@to_html.register
def _video(writer: VideoWriter) -> str | None:
    if not (writer.closed and writer.path.exists()):
        return None
    if writer.path.stat().st_size > MAX_VIDEO_BYTES:
        return f"<p>{_texts(writer.path.name)[0]} is too large to embed in a notebook.</p>"
    encoded = base64.b64encode(writer.path.read_bytes()).decode()
    return f'<video controls loop style="max-width: 100%" src="data:video/mp4;base64,{encoded}"></video>'


@to_html.register
def _explanation(explanation: Explanation) -> str:
    lines = "".join(f"<li>{line}</li>" for line in _texts(*str(explanation).splitlines()))
    return f"{_picture(figures.explanation_figure(explanation))}<ul>{lines}</ul>"


def _texts(*values: object) -> list[str]:
    # MathJax would otherwise typeset what lies between two dollar signs.
    return [f'<span class="tex2jax_ignore mathjax_ignore">{escape(str(value))}</span>' for value in values]


def _table(heads: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    body = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    return f"<table><tr>{''.join(f'<th>{head}</th>' for head in heads)}</tr>{body}</table>"


def _thumbnail(target: Target) -> str:
    return _picture(
        images.resize(
            target.picture.bgr(), images.scaled_size(target.picture.size, THUMBNAIL_SIDE / max(target.picture.size))
        )
    )


def _picture(bgr: np.ndarray) -> str:
    return f'<img src="data:image/jpeg;base64,{base64.b64encode(cv2.imencode(".jpg", bgr)[1].tobytes()).decode()}">'
