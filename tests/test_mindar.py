import os

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import arfeatures as ar
from arfeatures import geometry
from arfeatures.io import pictures
from arfeatures.io.mindar import writer
from benchmarks import mindar_browser
from tests import scenes
from tests.mutation import mutated
from tests.scenes import artwork, pose, shoot


def entries(path):
    return msgpack.unpackb(path.read_bytes())["dataList"]


@pytest.fixture(scope="module")
def exported(targets, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mind")
    targets.save(folder / "both.arf")
    ar.load_targets(folder / "both.arf").export_mind(folder / "both.mind")
    return folder / "both.mind"


@pytest.fixture(scope="module")
def load(exported):
    def load_bytes(content):
        (path := exported.with_name("other.mind")).write_bytes(content)
        return ar.load_targets(path, "cpu")

    return load_bytes


@pytest.mark.skipif(not (os.environ.get("CI") or mindar_browser.available()), reason="needs Node and Chromium")
def test_the_real_mindar_finds_each_target_under_its_index(targets, poster):
    pictures, at = [poster, artwork(1)], pose(0.4)
    found = mindar_browser.run(targets, [shoot((picture, at)) for picture in pictures])["frames"]
    assert [index for index, _ in found] == [0, 1]
    for picture, (_, homography) in zip(pictures, found, strict=True):
        corners = geometry.outer_corners(picture.shape[1::-1])
        np.testing.assert_allclose(
            geometry.transform(homography, corners), geometry.transform(scenes.truth(picture, at), corners), atol=5
        )


def test_our_features_are_mindars(data, tmp_path):
    # card.mind was made from the pixels as stored, without the quarter turn that card.png's EXIF asks for.
    stored = np.rot90(pictures.load(data / "mindar/card.png"))
    assert stored.shape[1::-1] == Image.open(data / "mindar/card.png").size
    exact = writer.Artwork("card", stored.shape[1::-1], ar.images.to_bgr(stored), None)  # a target keeps only a JPEG
    writer.write([exact], 1, tmp_path / "card.mind")
    (theirs,), (ours,) = entries(data / "mindar/card.mind"), entries(tmp_path / "card.mind")

    def same(a, b):
        differing = sum((x ^ y).bit_count() for x, y in zip(a["descriptors"], b["descriptors"], strict=True))
        return np.hypot(a["x"] - b["x"], a["y"] - b["y"]) < 1 and differing < 66.6

    keyframes = zip(theirs["matchingData"], ours["matchingData"], strict=True)
    kinds = ("maximaPoints", "minimaPoints")
    assert np.mean([any(same(p, q) for q in b[kind]) for a, b in keyframes for kind in kinds for p in a[kind]]) >= 0.9


def test_cluster_trees_hold_every_point_once(exported):
    def leaves(node):
        return (
            node["pointIndexes"] if node["leaf"] else [index for child in node["children"] for index in leaves(child)]
        )

    for keyframe in entries(exported)[0]["matchingData"]:
        assert sorted(leaves(keyframe["maximaPointsCluster"]["rootNode"])) == list(range(len(keyframe["maximaPoints"])))


def test_loaded_targets_are_followed_in_the_sources_coordinates(exported, poster):
    (track,) = ar.Tracker(ar.load_targets(exported), scenes.CAMERA).locate(shoot((poster, pose())))
    assert (track.name, track.target.size) == ("0", (800, 600)) and scenes.corner_error(track, poster, pose()) < 0.6


def test_mindars_own_files_load(data):
    tracker = ar.Tracker(ar.load_targets(data / "mindar/band.mind"), scenes.CAMERA)
    for name, file in (("0", "raccoon.png"), ("1", "bear.png")):
        picture = pictures.load(data / "mindar" / file)
        (track,) = tracker.locate(shoot((picture, pose(0.5))))
        assert track.name == name and scenes.corner_error(track, picture, pose(0.5)) < 0.6


def test_merging_and_dropping_keep_entries_unchanged(exported, tmp_path):
    merged = ar.load_targets(exported) | ar.load_targets(exported)
    assert list(merged) == ["0", "1", "2", "3"]
    merged.without("0").save(tmp_path / "kept.arf")
    ar.load_targets(tmp_path / "kept.arf").export_mind(tmp_path / "kept.mind")
    assert entries(tmp_path / "kept.mind") == (entries(exported) * 2)[1:]


def test_other_versions_are_refused(load):
    with pytest.raises(ar.ArFeaturesError, match="only version 2"):
        load(msgpack.packb({"v": 3, "dataList": []}))


@given(st.floats(0, 1, exclude_max=True))
def test_any_truncation_is_reported(load, exported, share):
    content = exported.read_bytes()
    with pytest.raises(ar.ArFeaturesError, match="truncated"):
        load(content[: max(1, int(share * (len(content) - 1)))])


@settings(max_examples=60)
@given(st.data())
def test_an_odd_entry_loads_or_is_refused(load, exported, data):
    entry = entries(exported)[1]
    entry["matchingData"] = entry["matchingData"][-1:]
    try:
        loaded = load(msgpack.packb({"v": 2, "dataList": [data.draw(mutated(entry))]}))
    except ar.ArFeaturesError as error:
        assert "other.mind" in str(error)
    else:
        assert list(loaded) == ["0"]


@pytest.mark.parametrize("content", [[{"targetImage": {}}], {"v": 1, "dataList": []}, {"dataList": []}])
def test_an_outdated_file_is_called_so(tmp_path, content):
    (path := tmp_path / "old.mind").write_bytes(msgpack.packb(content))
    with pytest.raises(ar.ArFeaturesError, match=r"outdated.*compile its pictures again"):
        ar.load_targets(path)
