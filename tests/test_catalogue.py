"""Large catalogues: the index, mapped files, changes, resuming, and sharing among threads and processes."""

import gc
import multiprocessing
import os
import pickle
import shutil
import weakref
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import cv2
import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import arfeatures as ar
from arfeatures.catalogue import arf, codes, index, journal, pages, signatures
from arfeatures.catalogue import compile as compiling
from tests.mutation import mutated
from tests.scenes import CAMERA, artwork, corner_error, names, pose, run_python, shoot
from tests.test_cli import run
from tests.test_compile import contents

PICTURES = {f"art{seed}": artwork(seed) for seed in range(12)}


@pytest.fixture(scope="module")
def twelve():
    return ar.compile_targets(PICTURES, backend="cpu")


@pytest.fixture
def large(twelve, tmp_path, monkeypatch):
    """A file that is mapped and appended to, as larger ones are."""
    monkeypatch.setattr(pages, "MAPPED_BYTES", 100_000)
    monkeypatch.setattr(arf, "APPENDED_BYTES", 100_000)
    monkeypatch.setattr("arfeatures.catalogue.target_set.MOVABLE", 4)
    monkeypatch.setattr("arfeatures.catalogue.segment.RATIO", 3)
    twelve.save(path := tmp_path / "shop.arf")
    return path


def found(targets, *shown):
    tracker = targets if isinstance(targets, ar.Tracker) else ar.Tracker(targets, CAMERA, "cpu")
    return [name for seed in shown for name in names(tracker.locate(shoot((artwork(seed), pose()))))]


@pytest.mark.parametrize(
    ("count", "leaf", "recall"), [(5, 128, 1), (2000, 128, 1), (30_000, 128, 0.95), (150_000, 8, 0.8)]
)
def test_the_index_finds_near_neighbours(count, leaf, recall, monkeypatch):
    monkeypatch.setattr(index, "LEAF", leaf)  # tiny leaves give the levels of a huge catalogue
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(count, 32))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    (tree, order), wanted = index.build(encoded := codes.encode(rows)), rng.integers(count, size=300)
    queries = np.rint(127 * (0.98 * rows[wanted] + rng.normal(0, 0.03, (300, 32)))).astype(np.int8)
    nearest, similarity = tree.search(queries)
    assert (order[nearest[:, 0]] == wanted).mean() >= recall and (np.diff(similarity, axis=1) <= 0).all()
    exact = (queries.astype(int) * codes.decode(encoded[order[nearest[:, 0]]])).sum(axis=1) / 127**2
    np.testing.assert_allclose(similarity[:, 0], exact.clip(index.FLOOR), atol=1e-4)
    assert np.abs((codes.decode(encoded) * rows).sum(axis=1) / 127 - 1).mean() < 0.02
    np.testing.assert_array_equal(tree.codes_at(np.arange(count)), encoded[order])


def test_lookalikes_are_paired_in_a_set_too_large_to_compare_whole():
    rng = np.random.default_rng(0)
    own = rng.normal(0, 22, (2000, signatures.SIGNATURE_SIZE))
    pairs = signatures.similar_pairs(np.vstack([own, 0.95 * own + rng.normal(0, 7, own.shape)]).astype(np.int8))
    assert all(second == first + 2000 for first, second in pairs) and len(pairs) > 1900


def test_a_mapped_file_gives_the_same_targets(large, twelve):
    opened = ar.load_targets(large)
    assert opened.parts[0].segment.is_mapped and contents(opened) == contents(twelve)
    assert opened["art3"] is opened["art3"] and found(opened, 0, 11, 12) == ["art0", "art11"]


def test_changes_are_appended_and_whoever_has_the_file_open_keeps_theirs(large):
    before, old = large.read_bytes(), ar.Tracker(ar.load_targets(large), CAMERA)
    new = ar.compile_targets({"art1": artwork(21), "more": artwork(22)})
    (changed := ar.load_targets(large).without("art0").updated(new)).save(large)
    after, opened = large.read_bytes(), ar.load_targets(large)
    assert after[arf.HEADER.size : len(before)] == before[arf.HEADER.size :] and len(after) < 1.25 * len(before)
    assert contents(opened) == contents(changed) and list(opened)[-3:] == ["art11", "art1", "more"]
    assert found(opened, 0, 1, 2, 21, 22) == ["art2", "art1", "more"]
    opened.without(*list(opened)[:8]).save(large)  # now most of it is dead
    assert large.stat().st_size < len(before) / 2 and found(ar.load_targets(large), 2, 22) == ["more"]
    assert found(old, 0, 1, 21) == ["art0", "art1"]


def test_an_append_that_is_cut_short_changes_nothing(large, targets, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", lambda _: (_ for _ in ()).throw(OSError(28, "No space left on device")))
        with pytest.raises(ar.ArFeaturesError, match="no space"):
            (ar.load_targets(large) | targets.without("art")).save(large)
    assert list(ar.load_targets(large)) == list(PICTURES)
    (ar.load_targets(large) | targets.without("art")).save(large)
    assert list(ar.load_targets(large)) == [*PICTURES, "poster"]


def test_a_hard_link_and_a_small_file_keep_nothing_of_a_change(large, twelve, monkeypatch):
    os.link(large, backup := large.with_name("backup.arf"))
    ar.load_targets(large).without("art0").save(large)
    assert len(ar.load_targets(backup)) == 12
    monkeypatch.undo()
    ar.load_targets(large).without("art1").save(large)
    assert twelve["art1"].picture.colour not in large.read_bytes() + pickle.dumps(twelve.without("art1"))


def test_damage_in_a_mapped_file_is_an_error_or_changes_nothing(large):
    saved, frame, caught = large.read_bytes(), shoot((artwork(3), pose())), 0
    (expected,) = ar.Tracker(ar.load_targets(large), CAMERA, "cpu").locate(frame)
    for at in np.random.default_rng(0).integers(len(saved), size=25).tolist():
        (damaged := large.with_name(f"{at}.arf")).write_bytes(saved[:at] + bytes([saved[at] ^ 16]) + saved[at + 1 :])
        try:
            (track,) = ar.Tracker(ar.load_targets(damaged), CAMERA, "cpu").locate(frame)
            assert track.to_dict() == expected.to_dict()
        except ar.ArFeaturesError as error:
            caught += f"{at}.arf" in str(error) and "corrupt" in str(error)
    assert caught > 15


def test_a_mapped_file_that_is_copied_over_is_an_error_and_no_crash(large, targets):
    tracker = ar.Tracker(ar.load_targets(large), CAMERA)
    targets.save(other := large.with_name("other.arf"))
    shutil.copyfile(other, large)
    with pytest.raises(ar.ArFeaturesError, match="overwritten"):
        found(tracker, 0)


@pytest.fixture(scope="module")
def small_file(twelve, tmp_path_factory):
    ar.TargetSet([twelve["art0"]]).save(path := tmp_path_factory.mktemp("small") / "one.arf")
    return path, path.read_bytes()


@given(st.data())
def test_any_damage_to_a_small_file_is_reported_at_once(small_file, data):
    path, saved = small_file
    at = data.draw(st.integers(0, arf.HEADER.size - 1) | st.integers(pages.ALIGNMENT, len(saved) - 1))
    flipped = saved[:at] + bytes([saved[at] ^ 1 << data.draw(st.integers(0, 7))]) + saved[at + 1 :]
    for damaged in (flipped, saved[:at]):
        path.write_bytes(damaged)
        with pytest.raises(ar.ArFeaturesError):
            ar.load_targets(path)


@given(st.data())
def test_a_well_sealed_but_odd_directory_works_or_is_refused(small_file, data):
    path, saved = small_file
    layouts = msgpack.unpackb(saved[-4 - int.from_bytes(saved[-4:], "little") : -4])
    with path.open("wb") as file:
        file.write(saved)
        arf.commit(file, data.draw(mutated(layouts)), 1)
    try:
        assert len(ar.Tracker(ar.load_targets(path), backend="cpu").locate(artwork(0, (120, 90)))) <= 1
    except ar.ArFeaturesError as error:
        assert str(error)


def test_many_changes_leave_few_segments_and_free_the_old_ones(twelve):
    tracker = ar.Tracker(ar.TargetSet([twelve["art0"]]), CAMERA)
    first = weakref.ref(tracker.targets.parts[0].segment)
    for name in list(twelve)[1:]:
        tracker.add(twelve[name])
    tracker.remove("art4")
    gc.collect()
    assert len(tracker.targets.parts) <= 2 and first() is None
    assert found(tracker, 0, 4, 11) == ["art0", "art11"]


def test_threads_share_a_set_and_see_a_change_whole(twelve):
    renamed = ar.compile_targets({"left": artwork(0), "right": artwork(1)})
    tracker, frame = ar.Tracker(twelve, CAMERA), shoot((artwork(0), pose(0.6, -0.13)), (artwork(1), pose(0.6, 0.13)))
    with ThreadPoolExecutor(3) as pool:
        results = [pool.submit(tracker.locate, frame) for _ in range(12)]
        results[3].result()
        tracker.targets = renamed
    assert {tuple(names(each.result())) for each in results} == {("art0", "art1"), ("left", "right")}


def names_in(targets, photo):
    with ar.Tracker(targets, backend="cpu") as tracker:
        return names(tracker.locate(photo))


@pytest.mark.parametrize("kind", ["processes", "dask"])
def test_a_mapped_catalogue_travels_by_its_path(large, kind):
    targets, photos = ar.load_targets(large).without("art1"), [large.with_name(f"{n}.jpg") for n in range(3)]
    for seed, photo in enumerate(photos):
        cv2.imwrite(str(photo), shoot((artwork(seed), pose())))
    assert len(pickle.dumps(targets)) < 2000
    if kind == "dask":
        from distributed import Client

        with Client(n_workers=1, threads_per_worker=2, dashboard_address=None, host="127.0.0.1") as client:
            results = list(client.get_executor().map(names_in, [targets] * 3, photos))
    else:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            results = list(pool.map(names_in, [targets] * 3, photos))
    assert results == [["art0"], [], ["art2"]]
    large.unlink()
    assert contents(pickle.loads(pickle.dumps(targets))) == contents(targets)


@pytest.fixture
def art(tmp_path, monkeypatch):
    """A folder of pictures, and the list of those that get compiled."""
    (folder := tmp_path / "art").mkdir()
    for name, picture in list(PICTURES.items())[:7]:
        cv2.imwrite(str(folder / f"{name}.png"), picture)
    compiled, read = [], compiling.read_picture
    monkeypatch.setattr(
        compiling, "read_picture", lambda image, *rest: compiled.append(image.stem) or read(image, *rest)
    )
    return folder, compiled


def test_an_update_compiles_only_what_has_changed(art):
    folder, compiled = art
    output, fresh = folder.with_name("shop.arf"), folder.with_name("fresh.arf")
    assert run("compile", folder, "-o", output, "--update").exit_code == 0
    (folder / "art0.png").unlink()
    (folder / "art2.png").touch()
    for name, seed in (("art1", 21), ("art35", 22)):
        cv2.imwrite(str(folder / f"{name}.png"), artwork(seed))
    compiled.clear()
    assert run("compile", folder, "-o", output, "--update", "--width", "art4=0.3").exit_code == 0
    assert compiled == ["art1", "art4", "art35"]
    assert run("compile", folder, "-o", fresh, "--width", "art4=0.3", "--jobs", "2").exit_code == 0
    assert output.read_bytes() == fresh.read_bytes()
    (folder / "art5.png").write_text("spoilt")
    assert "art5.png" in run("compile", folder, "-o", output, "--update", "--width", "art4=0.3").stderr
    assert output.read_bytes() == fresh.read_bytes() and len(list(folder.parent.iterdir())) == 3


def test_a_compile_that_is_killed_resumes(art):
    folder, compiled = art
    script = (
        "import os, sys, arfeatures as ar; from arfeatures.catalogue import journal, compile as c; journal.BATCH = 2;"
        "read = c.read_picture;"
        "c.read_picture = lambda p, *a: os.kill(os.getpid(), 9) if p.stem == 'art5' else read(p, *a);"
        "ar.compile_targets(sys.argv[1], output=sys.argv[2])"
    )
    output = folder.with_name("shop.arf")
    assert run_python(script, folder, output).returncode == -9 and not output.exists()
    resumed = ar.compile_targets(folder, output=output)
    assert compiled == ["art4", "art5", "art6"] and sorted(folder.parent.iterdir()) == [folder, output]
    assert contents(resumed) == contents(ar.compile_targets(folder))


def test_two_compiles_into_one_file_do_not_mix(art):
    output = art[0].with_name("shop.arf")
    with journal._journal(output), pytest.raises(ar.ArFeaturesError, match="another process"):
        ar.compile_targets(art[0], output=output)


def test_a_mural_is_found_from_close_by_and_an_enlarged_picture_stays_small():
    mural = np.vstack([np.hstack([artwork(100 + 8 * row + n, (480, 320)) for n in range(8)]) for row in range(8)])
    targets = ar.compile_targets({"mural": mural, "enlarged": cv2.resize(artwork(1), (3840, 2560))}, 0.2)
    assert max(targets["enlarged"].picture.size) == 1024
    tracker = ar.Tracker(targets, CAMERA)
    for left, top in np.random.default_rng(0).integers(0, (3400, 2200), (5, 2)).tolist():
        part, at = mural[top : top + 300, left : left + 400], pose(0.145, tilt=10)
        (track,) = tracker.locate(shoot((part, at)))
        seen = ar.geometry.transform(track.homography, np.array([[left + 199.5, top + 149.5]]))
        assert track.name == "mural" and np.abs(seen - (319.5, 239.5)).max() < 1
    assert corner_error(*tracker.locate(shoot((mural, pose()))), mural, pose()) < 0.5
