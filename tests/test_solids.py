"""Cans, cups, boxes and groups, against geometry that is worked out apart from the library's."""

import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import arfeatures as ar
from arfeatures.catalogue import manifest
from arfeatures.register.frame import FramePyramid
from arfeatures.register.planar import reflected
from arfeatures.register.priors import SOLID_STRAIN, believe, looseness
from arfeatures.register.schedule import hypothesis, register
from arfeatures.register.template import Template
from arfeatures.render.synthetic import SHARES
from arfeatures.verify.reversal import unreversed
from benchmarks import things
from benchmarks.field import FRAMES, film_of
from benchmarks.things import Film
from tests.scenes import CAMERA, artwork, degrees_between, names, pose, shoot
from tests.test_cli import run

pytestmark = pytest.mark.filterwarnings("ignore::arfeatures.LookalikeWarning")
SIZE = (0.16, 0.12, 0.08)
LABEL = artwork(3, (900, 450))


def art_from(first):
    seeds = itertools.count(first)
    return lambda size: artwork(next(seeds), size)


def turning(thing, degrees=6, at=None, start=0):
    return Film(thing, lambda n: thing.spun(at or pose(0.42, tilt=20, axis=0), start + degrees * n), CAMERA)


def die_cut_cup():
    """The sleeve is an arc of the ring around the cone's apex."""
    (y, x), apex = np.indices((450, 900)), 1500
    radius = np.hypot(x - 449.5, apex - y - 0.5)
    opaque = (radius > apex - 390) & (radius < apex - 20) & (np.abs(x - 449.5) < 0.29 * radius)
    label, scale = np.dstack([LABEL, opaque * np.uint8(255)]), 0.27 / 900 * 0.2
    return things.cup(label, 0.27, 2 * scale * (apex - 20), 2 * scale * (apex - 390), (20 / 450, 390 / 450))


@pytest.mark.parametrize(
    "thing",
    [things.can(LABEL, 0.2, 0.07), things.cup(LABEL, 0.2, 0.12, 0.09), die_cut_cup(), things.box_of(SIZE, art_from(0))],
    ids=["can", "cup", "die-cut", "box"],
)
def test_frames_are_as_documented_and_survive_saving(thing, tmp_path):
    thing.compiled().save(tmp_path / "thing.arf")
    for target in (
        ar.load_targets(tmp_path / "thing.arf")["thing"],
        pickle.loads(pickle.dumps(thing.compiled()))["thing"],
    ):
        for face, part in zip(target.faces, thing.parts, strict=True):
            np.testing.assert_allclose(face.points(SHARES), part.points, atol=2e-5)
        (track,) = ar.Tracker(target, CAMERA).locate((film := turning(thing, start=20)).frame(0))
        assert film.error(track, 0) < 0.3 and degrees_between(track.pose, film.path(0)) < 0.4


@pytest.mark.parametrize("kind", ["can", "cup", "box"])
def test_a_solid_is_followed_all_the_way_round_and_found_from_any_side(kind):
    film = film_of(kind, art_from(10), CAMERA, 0.1)
    tracker = ar.Tracker(film.thing.compiled(), CAMERA)
    for n in range(FRAMES + 1):
        (track,) = tracker.process(frame := film.frame(n))
        assert track.id == 1 and film.error(track, n) < 0.6 and degrees_between(track.pose, film.path(n)) < 1
        if n % 7 == 0:
            (still,) = tracker.locate(frame)
            assert film.error(still, n) < 0.6


@pytest.mark.parametrize("degrees", [50, 130, 230])
def test_a_box_that_matches_on_one_side_with_its_depth_reversed_is_turned_back(degrees):
    film = turning(things.box_of(SIZE, art_from(0)), at=pose(0.9, tilt=20, axis=0), start=degrees)
    (track,) = ar.Tracker(film.thing.compiled(), CAMERA).locate(pixels := film.frame(0))
    narrow = 2 + track.windows["pixels"][2:4].argmax()
    _, _, normal, middle = track.target.surfaces["frame"][narrow].T
    model, frame = reflected(track.model, middle, normal), FramePyramid(pixels)
    guess = hypothesis(Template(track.target), model, looseness(model) * 0.02**2, belief=believe(model, SOLID_STRAIN))
    wrong = register(guess, frame)
    assert np.abs(track.model.step_to(wrong.model)).max() > 0.5
    assert np.abs(track.model.step_to(unreversed(wrong, frame).model)).max() < 0.02


def test_the_homography_is_of_the_face_most_in_view():
    thing = things.box_of(SIZE, art_from(0))
    film = turning(thing, start=-75)
    (track,) = ar.Tracker(thing.compiled(), CAMERA).locate(film.frame(0))
    corners = thing.parts[3].points[[0, 0, -1, -1], [0, -1, -1, 0]]
    assert track.face.name == "right"
    np.testing.assert_allclose(
        track.corners, CAMERA.project(corners @ film.path(0).rotation.T + film.path(0).translation), atol=0.3
    )


def test_like_faces_cause_no_jump():
    front, end = artwork(1, (480, 360)), artwork(2, (240, 360))
    film = turning(things.box(SIZE, front=front, back=front, left=end, right=end))
    tracker = ar.Tracker(film.thing.compiled(), CAMERA)
    tracks = [track for n in range(45) for track in tracker.process(film.frame(n))]
    assert [track.id for track in tracks] == [1] * 45
    assert max(degrees_between(a.pose, b.pose) for a, b in itertools.pairwise(tracks)) < 8


def test_a_face_that_products_share_names_neither_but_is_followed():
    back, boxes = artwork(1, (480, 360)), {}
    for seed, name in enumerate(["tea", "cocoa"]):
        art = art_from(20 + 10 * seed)
        boxes[name] = things.box(SIZE, front=art((480, 360)), back=back, left=art((240, 360)), right=art((240, 360)))
    tracker = ar.Tracker(ar.compile_targets({name: box.source for name, box in boxes.items()}), CAMERA)
    for name, box in boxes.items():
        film = turning(box, 9, pose(0.42, tilt=0))
        assert tracker.locate(film.frame(20)) == []
        assert names(tracker.locate(film.frame(15))) == [name]
        tracker.reset()
        assert [names(tracker.process(film.frame(n))) for n in range(30)] == [[name]] * 30


def test_copies_and_other_targets_at_once(targets):
    can, frame = things.can(LABEL, 0.2, 0.07), shoot((artwork(1), pose(0.9, y=-0.22)))
    films = [turning(can, at=pose(0.45, x, 0.05), start=start) for x, start in ((-0.11, 0), (0.11, 50))]
    frame = films[0].frame(0, films[1].frame(0, frame))
    with ThreadPoolExecutor(1) as pool:
        both = targets | ar.compile_targets({"can": can.source}, executor=pool)
    tracks = ar.Tracker(both, CAMERA).locate(frame)
    assert names(tracks) == ["art", "can", "can"]
    assert all(min(film.error(track, 0) for track in tracks if track.name == "can") < 0.5 for film in films)


def test_advice_names_the_weak_side():
    label = LABEL.copy()
    label[:, 500:] = 200
    box = ar.Box(SIZE, front=artwork(1, (480, 360)), left=np.full((360, 240), 90, np.uint8))
    compiled = ar.compile_targets({"can": ar.Cylinder(label, 0.2, 0.064), "box": box})
    assert any(line.startswith("One side is weak: add detail between") for line in compiled["can"].quality.advice)
    assert [line.split(":")[0] for line in compiled["box"].quality.advice] == ["left"]
    assert "cylinder" in compiled._repr_html_() and "left: Too plain" in compiled["box"]._repr_html_()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: ar.Cylinder(LABEL, 0.3, 0.066), "circumference"),
        (lambda: ar.Cylinder(LABEL, 0.1, -1), "diameter"),
        (lambda: ar.Cone(LABEL, 0.2, 0.5, 0.1), "differ by more"),
        (lambda: ar.Cone(LABEL, 0.4, 0.06, 0.05), "times around"),
        (lambda: ar.Box((1, 2), front=LABEL), "three lengths"),
        (lambda: ar.Box(SIZE), "at least one"),
        (lambda: ar.Box(SIZE, front="missing.png"), "front.*missing.png"),
        (lambda: ar.Group({"a": LABEL, "b": LABEL}, {}, {"a": 1, "b": 1}), "need a pose"),
        (lambda: ar.Group({"a": LABEL}, {"a": ar.Pose(2 * np.eye(3), np.zeros(3))}, {"a": 1}), "rotation"),
    ],
)
def test_impossible_shapes_name_the_cause(make, cause):
    with pytest.raises(ar.ArFeaturesError, match=cause):
        ar.compile_targets({"thing": make()})


def test_mind_export_names_what_it_cannot_hold(targets, tmp_path):
    with pytest.raises(ar.ArFeaturesError, match=r"'can' \(a cylinder\)"):
        (targets | things.can(LABEL, 0.2, 0.07).compiled("can")).save(tmp_path / "all.mind")
    assert not list(tmp_path.iterdir())


def test_a_new_label_is_wrapped_and_the_solid_hides_what_is_behind_it(targets):
    can, new = things.can(LABEL, 0.2, 0.07), cv2.GaussianBlur(artwork(8, (900, 450)), (0, 0), 3)
    ground = shoot((artwork(1), pose(0.6, x=0.1)))
    film, wanted = turning(can, start=40), turning(things.can(new, 0.2, 0.07), start=40).frame(0, ground)
    tracks = ar.Tracker(targets | can.compiled("can"), CAMERA).locate(frame := film.frame(0, ground))
    assert names(tracks) == ["art", "can"]
    on_can = (cv2.absdiff(film.frame(0, 0 * ground), film.frame(0, 0 * ground + 255)).max(axis=2) < 3).astype(np.uint8)
    on_can = cv2.erode(on_can, np.ones((9, 9))) > 0
    with ar.Compositor(natural=False) as compositor:
        compositor.place(np.full((9, 9, 3), (255, 0, 255), np.uint8), on="art")
        behind = compositor.render(frame, tracks)
        compositor.place(new, on="can")
        wrapped = compositor.render(frame, tracks)
    assert (behind[on_can] == frame[on_can]).all() and (behind == (255, 0, 255)).all(axis=2).sum() > 10_000
    assert cv2.absdiff(wrapped, wanted)[on_can].mean() < 3


STAND = {"left": artwork(1), "right": artwork(2)}
HINGE = ar.Pose(cv2.Rodrigues(np.radians([0, -35, 0]))[0], np.array([0.2, 0.01, 0.06]))


def stand(n, hidden=None):
    at = pose(0.6, x=-0.1 + 0.001 * n, tilt=10 + n, axis=10 * n)
    placed = {"left": (STAND["left"], at), "right": (STAND["right"], at @ HINGE)}
    return shoot(*(each for name, each in placed.items() if name != hidden), seed=n), at


def test_a_group_keeps_one_pose_whichever_part_is_in_view():
    group = ar.Group(STAND, {"right": HINGE}, dict.fromkeys(STAND, 0.2))
    tracker = ar.Tracker(ar.compile_targets({"stand": group}), CAMERA)
    for n, hidden in enumerate([None, None, "left", "left", None, "right", "right"]):
        frame, at = stand(n, hidden)
        for (track,) in (tracker.process(frame), tracker.locate(frame)):
            assert track.id == 1 and degrees_between(track.pose, at) < 0.3
            np.testing.assert_allclose(track.pose.translation, at.translation, atol=1e-3)


def test_a_group_is_learnt_from_a_video():
    widths = dict.fromkeys(STAND, 0.2)
    learnt = ar.learn_group(STAND, (stand(n)[0] for n in range(12)), widths, CAMERA).poses["right"]
    assert degrees_between(learnt, HINGE) < 0.2
    np.testing.assert_allclose(learnt.translation, HINGE.translation, atol=5e-4)
    with pytest.raises(ar.ArFeaturesError, match="'right' together with 'left'"):
        ar.learn_group(STAND, [stand(0, "left")[0], stand(1, "right")[0]], widths, CAMERA)


MANIFEST = """
[poster]
picture = "a.png"
width = 0.4
strict = true

[can]
shape = "cylinder"
picture = "label.png"
width = 0.2
diameter = 0.07

[tea]
shape = "box"
size = [0.16, 0.12, 0.08]
front = "b.png"

[stand]
shape = "group"
parts.left = { picture = "c.png", width = 0.2 }
parts.right = { picture = "d.png", width = 0.2, translation = [0.2, 0.01, 0.06], rotation = [0, -35, 0] }
"""


def test_the_command_line_compiles_a_manifest_and_explains_a_can(tmp_path):
    for name, picture in {"label": LABEL, **{name: artwork(seed) for seed, name in enumerate("abcd", 4)}}.items():
        cv2.imwrite(str(tmp_path / f"{name}.png"), picture)
    (tmp_path / "shop.toml").write_text("\ufeff" + MANIFEST, "utf-8", newline="\r\n")
    saved = tmp_path / "shop.arf"
    assert run("compile", tmp_path / "shop.toml", "-o", saved).exit_code == 0
    shop = ar.load_targets(saved)
    assert [(each.shape, each.strict) for each in shop.values()] == [
        ("flat", True),
        ("cylinder", False),
        ("box", False),
        ("group", False),
    ]
    assert shop["poster"].width == 0.4 and degrees_between(shop["stand"].faces[1].pose, HINGE) < 1e-6
    cv2.imwrite(str(photo := tmp_path / "photo.png"), turning(things.can(LABEL, 0.2, 0.07)).frame(0))
    assert "'can' is found" in run("explain", saved, photo, "-o", tmp_path / "why.png").output


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("manifests") / "edited.toml"


@given(
    line=st.integers(0, MANIFEST.count("\n")),
    value=st.sampled_from(["1", "-1", "nan", '"x"', "[]", "[1, 2, 3]", "{}", "true", "1979-05-27", "[[1]]"]),
)
def test_any_value_in_a_manifest_is_read_or_refused_by_name(scratch, line, value):
    lines = MANIFEST.split("\n")
    lines[line] = f"{lines[line].partition('=')[0]}= {value}" if "=" in lines[line] else ""
    scratch.write_text("\n".join(lines))
    try:
        assert manifest.read(scratch).sources
    except ar.ArFeaturesError as error:
        assert "edited.toml" in str(error)


@pytest.mark.parametrize("thing", ["can", "box"])
def test_the_demo_shows_solids(thing, monkeypatch):
    monkeypatch.setattr("arfeatures.demo.clip.__defaults__", (8, CAMERA, None))
    assert "Tracked in 8 of 8" in run("demo", thing, "-o", "-").stderr
