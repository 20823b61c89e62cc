"""Our results as HTML, for Jupyter. Users' text is escaped."""

from __future__ import annotations

import base64
import itertools
from collections.abc import Iterable
from html import escape

import cv2
import numpy as np

from arfeatures import images
from arfeatures.catalogue.target import Target
from arfeatures.catalogue.target_set import TargetSet
from arfeatures.detect.features import Features, Inspection
from arfeatures.displayable import to_html
from arfeatures.render import figures
from arfeatures.track.explanation import Explanation
from arfeatures.track.track import Track

THUMBNAIL_SIDE = 72  # pixels
MAX_ROWS = 40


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
    numbers = (np.round(v, digits).tolist() for v, digits in ((track.pose.translation, 3), (track.corners, 1)))
    row = [_thumbnail(track.target), *_texts(track.name, track.id, f"{track.confidence:.2f}", *numbers)]
    return _table(["", "name", "id", "confidence", "translation", "corners"], [row])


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
