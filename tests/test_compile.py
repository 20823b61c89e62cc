import multiprocessing.pool
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import cv2
import numpy as np
import pytest

import arfeatures as ar
from tests import scenes
from tests.scenes import artwork

PICTURES = {f"art{seed}": artwork(seed) for seed in range(3)}


def contents(targets):
    return [(t.name, t.picture, t.faces[0].features.tobytes()) for t in targets.values()]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("where", ["thread", "fork", "spawn"])
def test_compiling_elsewhere_gives_the_same_targets(where, backend):
    expected = ar.compile_targets(PICTURES, backend=backend)
    with (
        multiprocessing.pool.ThreadPool(1) if where == "thread" else multiprocessing.get_context(where).Pool(1) as pool
    ):
        assert contents(pool.apply_async(ar.compile_targets, (PICTURES, None, backend)).get(120)) == contents(expected)


@pytest.mark.parametrize("kind", ["threads", "processes", "dask"])
def test_executors(kind):
    if kind == "dask":
        from distributed import Client

        with Client(n_workers=1, threads_per_worker=2, dashboard_address=None, host="127.0.0.1") as client:
            compiled = ar.compile_targets(PICTURES, executor=client.get_executor())
    else:
        with {"threads": ThreadPoolExecutor, "processes": ProcessPoolExecutor}[kind](2) as executor:
            compiled = ar.compile_targets(PICTURES, executor=executor)
    assert contents(compiled) == contents(ar.compile_targets(PICTURES))


def test_a_bad_file_is_named_and_the_others_are_kept(tmp_path):
    for name, picture in PICTURES.items():
        cv2.imwrite(str(tmp_path / f"{name}.png"), picture)
    (tmp_path / "art1.png").write_text("not a picture")
    with pytest.raises(ar.CompileError, match=r"art1\.png: not an image") as caught:
        ar.compile_targets(tmp_path)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (list(error.targets), list(error.failures)) == (["art0", "art2"], ["art1"])


def test_two_files_with_one_stem(tmp_path):
    for name in ("a.png", "a.jpg"):
        cv2.imwrite(str(tmp_path / name), artwork(0))
    with pytest.raises(ar.ArFeaturesError, match=r"a\.jpg and .*a\.png would both be named 'a'"):
        ar.compile_targets(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (({},), "no pictures"),
        ((artwork(0),), "has no name"),
        (({1: artwork(0)},), "name is a string"),
        ((PICTURES, {"poster": 1}), "not among"),
        ((PICTURES, -1), "positive"),
        ((PICTURES, {"art0": float("nan")}), "positive"),
        (({"page": np.full((300, 200), 250, np.uint8)},), r"blank.*score 0.*Too plain"),
        (({"dot": np.zeros((1, 1), np.uint8)},), "blank"),
        (({"glass": np.zeros((99, 99, 4), np.uint8)},), "blank"),
    ],
)
def test_bad_input_is_named(arguments, cause):
    with pytest.raises(ar.ArFeaturesError, match=cause):
        ar.compile_targets(*arguments)


@pytest.mark.parametrize("side", [500, 4000])
def test_the_sources_resolution_does_not_change_the_pose(poster, side):
    source, at = cv2.resize(poster, (side, side * 3 // 4), interpolation=cv2.INTER_AREA), scenes.pose(1.0, tilt=30)
    tracker = ar.Tracker(ar.compile_targets({"art": source}, 0.2), scenes.CAMERA)
    (track,) = tracker.locate(scenes.shoot((poster, at)))
    np.testing.assert_allclose(track.pose.translation, (0, 0, 1), atol=0.002)
    assert scenes.degrees_between(track.pose, at) < 0.5
    np.testing.assert_allclose(
        ar.geometry.transform(track.homography, ar.geometry.outer_corners(source.shape[1::-1])), track.corners
    )


@pytest.mark.parametrize("ground", [15, 240, None])
def test_a_transparent_logo_is_found_on_any_ground(ground):
    ink = scenes.lettering("Quick Brews", (255,), (0,))
    logo, at = np.dstack([np.full((300, 480, 3), (200, 90, 40), np.uint8), ink]), scenes.pose(0.35)
    tracker = ar.Tracker(ar.compile_targets({"logo": logo}), scenes.CAMERA)
    (track,) = tracker.locate(scenes.shoot((logo, at), ground=ground))
    assert scenes.corner_error(track, logo, at) < 1


def test_what_hides_under_transparency_or_a_mask_takes_no_part():
    mask = np.full((300, 400), 255, np.uint8)
    mask[60:240, 150:380] = 0
    art, other = artwork(1), np.where(mask[..., None], artwork(1), artwork(2))
    masked = ar.compile_targets({"art": other}, masks={"art": mask > 0})
    assert contents(masked) == contents(ar.compile_targets({"art": np.dstack([art, mask])}))
    tracker, at = ar.Tracker(masked, scenes.CAMERA), scenes.pose()
    assert scenes.corner_error(*tracker.locate(scenes.shoot((art, at))), art, at) < 0.3
    assert not tracker.locate(scenes.shoot((artwork(2), at)))


def test_merging_and_dropping_keep_names_order_and_targets(targets):
    more = ar.compile_targets(PICTURES)
    merged = (more | targets).without("art1")
    assert list(merged) == ["art0", "art2", "poster", "art"] and merged["poster"] is targets["poster"]
    assert contents(pickle.loads(pickle.dumps(merged))) == contents(merged)
    with pytest.raises(ar.ArFeaturesError, match="two targets are named 'poster'"):
        merged | targets
    with pytest.raises(ar.ArFeaturesError, match="no target named 'x'"):
        merged.without("x")


def test_progress_bar(capsys):
    ar.compile_targets(PICTURES, progress=True)
    assert "/3" in capsys.readouterr().err
