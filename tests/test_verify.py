"""Covers, wear, twins and rivals: what is reported, and the reason given when it is not."""

import logging

import cv2
import numpy as np
import pytest

import arfeatures as ar
from arfeatures import geometry
from arfeatures.register.frame import FramePyramid
from arfeatures.register.schedule import register
from arfeatures.register.template import Template
from arfeatures.verify.identity import registered
from arfeatures.verify.repeats import moved
from arfeatures.verify.stripes import unstretched
from benchmarks import prints, wear
from benchmarks.scenes import any_artwork
from tests.scenes import CAMERA, artwork, corner_error, names, pose, shoot, truth

pytestmark = pytest.mark.filterwarnings("ignore::arfeatures.LookalikeWarning")
POSES = [pose(0.42 + 0.02 * n, roll=47 * n, axis=80 * n) for n in range(6)]


def tracker_of(pictures, **options):
    return ar.Tracker(ar.compile_targets(pictures, backend="cpu", **options), CAMERA, "cpu")


def with_sticker(picture):
    changed = picture.copy()
    changed[150:280, 200:340] = artwork(5, (140, 130))
    return changed


@pytest.mark.parametrize("kind", ["qr", "marker", "page", "card", "mirror"])
def test_a_twin_outside_the_set_is_neither_found_nor_followed(kind):
    for layout, at in enumerate(POSES[:4], 10**7):
        own, twin = (prints.make(kind, layout, content, any_artwork) for content in (0, 1))
        tracker, other = tracker_of({kind: own}), shoot((twin, at))
        assert [names(tracker.process(shoot((own, at), seed=n))) for n in range(3)] == [[kind]] * 3
        assert tracker.process(other) == [] and tracker.locate(other) == []


@pytest.mark.parametrize(
    ("kind", "worn"),
    [("photo", wear.on_screen), ("form", wear.filled_in), ("card", wear.foiled), ("drawing", wear.coloured_in)],
)
def test_what_lies_on_top_of_a_print_does_not_hide_it(kind, worn):
    picture = prints.make(kind, 10**7, 0, any_artwork)
    tracker, rng = tracker_of({kind: picture}), np.random.default_rng(0)
    errors = [
        corner_error(track, picture, at) for at in POSES for track in tracker.locate(shoot((worn(picture, rng), at)))
    ]
    assert len(errors) >= len(POSES) - 1 and max(errors) < 3


def test_cells_are_labelled_where_the_cover_and_the_sticker_are(targets, poster):
    at = pose(0.35)
    (finding,) = (
        ar.Tracker(targets, CAMERA)
        .explain(shoot((with_sticker(poster[:, ::-1])[:, ::-1], at), cover=0.15), "poster")
        .candidates
    )
    x, y = geometry.transform(np.linalg.inv(truth(poster, at)), finding.outlines.mean(axis=2).reshape(-1, 2)).T
    labels, from_sticker = finding.cells.ravel(), np.maximum(np.abs(x - 530), np.abs(y - 215))
    assert finding.found and len(finding.matches) > 20
    assert (labels[x < 80] == "covered").mean() > 0.8
    assert (labels[from_sticker < 45] == "contradicting").mean() > 0.6
    assert (labels[(x > 350) & (from_sticker > 110)] == "matching").mean() > 0.9


def test_a_sticker_is_refused_only_by_a_strict_target(poster, tmp_path):
    ar.compile_targets({"poster": poster}, strict=["poster"]).save(tmp_path / "strict.arf")
    lenient, strict = tracker_of({"poster": poster}), ar.Tracker(ar.load_targets(tmp_path / "strict.arf"), CAMERA)
    for at in POSES:
        changed = shoot((with_sticker(poster), at))
        assert strict.locate(shoot((poster, at))) and strict.locate(shoot((poster, at), cover=0.3))
        assert strict.locate(changed) == [] and "strict" in str(strict.explain(changed))
        assert lenient.locate(changed)[0].confidence < lenient.locate(shoot((poster, at)))[0].confidence
    frames = [shoot((poster, pose())), *[shoot((with_sticker(poster), pose()))] * 2]
    assert [len(strict.process(frame)) for frame in frames] == [1, 0, 0]
    with pytest.raises(ar.ArFeaturesError, match="'postre'"):
        ar.compile_targets({"poster": poster}, strict=["postre"])


def test_targets_that_share_a_photo_are_reported_only_when_in_view():
    pictures = {"photo": artwork(30), "first": artwork(31, (600, 800)), "second": artwork(32, (800, 600))}
    pictures["first"][60:360, 100:500] = pictures["second"][300:, 400:] = pictures["photo"]
    tracker = tracker_of(pictures)
    for name, picture in pictures.items():
        for at in POSES[:3]:
            assert names(tracker.locate(shoot((picture, at)))) == [name]
        assert [names(tracker.process(shoot((picture, pose()), seed=n))) for n in range(24)] == [[name]] * 24


def test_a_card_lying_on_a_poster_is_reported_with_it(targets, poster):
    frame, tracker = shoot((poster, pose(0.28)), (artwork(1), pose(1.3, x=0.1))), ar.Tracker(targets, CAMERA)
    assert names(tracker.locate(frame)) == ["art", "poster"]
    tracker.process(shoot((poster, pose(0.28))))
    assert [names(tracker.process(frame)) for _ in range(14)][-1] == ["art", "poster"]


def test_mirrored_frames(targets, poster):
    at, plain, mirrored = pose(x=0.05), ar.Tracker(targets, CAMERA), ar.Tracker(targets, CAMERA, mirrored=True)
    (expected,), frame = plain.locate(shoot((poster, at))), shoot((poster, at))[:, ::-1]
    assert plain.locate(frame) == [] and "mirrored=True" in str(plain.explain(frame))
    assert mirrored.locate(frame[:, ::-1]) == [] and "not mirrored" in str(mirrored.explain(frame[:, ::-1]))
    for _ in range(3):
        (track,) = mirrored.process(frame)
        np.testing.assert_allclose(track.corners, expected.corners * (-1, 1) + (639, 0), atol=0.1)
        np.testing.assert_allclose(
            geometry.transform(track.homography, geometry.outer_corners((800, 600))), track.corners
        )
        np.testing.assert_allclose(
            track.project([[0, 0, 0.1]]), expected.project([[0, 0, 0.1]]) * (-1, 1) + (639, 0), atol=0.3
        )
        np.testing.assert_allclose(track.pose.rotation, at.rotation, atol=3e-3)


def edition(hue):
    """The same in grey, whatever its hue."""
    luma = cv2.cvtColor(artwork(40), cv2.COLOR_BGR2GRAY) // 2 + 64
    chroma = np.full((*luma.shape, 2), hue, np.uint8)
    chroma[60:240, 70:330] = 128
    return cv2.cvtColor(np.dstack([luma, chroma]), cv2.COLOR_YCrCb2BGR)


def test_editions_that_differ_only_in_colour():
    editions = {"red": edition((170, 110)), "blue": edition((105, 163)), "green": edition((100, 105))}
    tracker, alone = tracker_of(editions), tracker_of({"red": editions["red"]})
    for name, picture in editions.items():
        for at, tint in zip(POSES, [(1, 1, 1), (0.6, 0.85, 1), (1, 0.85, 0.6)], strict=False):
            frame = (shoot((picture, at)) * tint).astype(np.uint8)
            assert names(tracker.locate(frame)) == names(tracker.submit(frame).result()) == [name]
        grey = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
        assert tracker.locate(grey) == tracker.locate(np.dstack([grey] * 3)) == [] and "colour" in str(
            tracker.explain(grey)
        )
        assert names(alone.locate(grey)) == ["red"]


def test_reasons_in_plain_words(targets, poster, caplog):
    tracker, twin = ar.Tracker(targets, CAMERA), poster.copy()
    twin[90:510, 110:690] = artwork(5, (580, 420))
    for reason, frame in {
        "is found": shoot((poster, pose())),
        "too small": shoot((poster, pose(5.5))),
        "too blurred": cv2.GaussianBlur(shoot((poster, pose(0.3))), (0, 0), 17),
        "another print": shoot((twin, pose(0.35))),
        "too little": shoot((poster, pose(0.35, x=0.255))),
    }.items():
        assert reason in str(tracker.explain(frame, "poster"))
        assert bool(tracker.locate(frame)) == (reason == "is found")
    assert not any(finding.found for finding in tracker.explain(shoot()).candidates)
    with caplog.at_level(logging.DEBUG, "arfeatures"):
        tracker.locate(shoot((twin, pose(0.35))))
    assert "'poster'" in caplog.text and "another print" in caplog.text
    with pytest.raises(ar.ArFeaturesError, match="no target named"):
        tracker.explain(frame, "postre")


def flag():
    picture, rng = np.full((360, 480), 120, np.uint8), np.random.default_rng(0)
    for panel in picture[40:320, 90:240], picture[40:320, 240:390]:
        panel[:] = np.repeat(rng.integers(0, 256, 28), rng.integers(10, 24, 28))[:280, None]
    return picture


def test_stripes_of_which_only_one_end_shows_are_refused_or_placed_rightly():
    picture = cv2.cvtColor(flag(), cv2.COLOR_GRAY2BGR)
    tracker = ar.Tracker(ar.compile_targets({"flag": picture}), CAMERA)
    for at in POSES:
        assert corner_error(*tracker.locate(shoot((picture, at), cover=0.2)), picture, at) < 2
        assert all(corner_error(track, picture, at) < 8 for track in tracker.locate(shoot((picture, at), cover=0.6)))


@pytest.mark.parametrize("stretch", [0.6, 0.75, 1.5])
def test_stripes_are_not_found_stretched_about_the_line_where_they_meet(stretch):
    picture = flag()
    target, frame = ar.compile_targets({"flag": picture})["flag"], FramePyramid(picture)
    right = registered(Template(target), picture)
    stuck = register(moved(right, np.diag([stretch, 1, 1])), frame)
    assert np.abs(right.model.step_to(stuck.model)).max() > 0.1
    assert np.abs(right.model.step_to(unstretched(stuck, frame).model)).max() < 0.005
