import struct
import zlib
from pathlib import Path

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

import arfeatures as ar
from arfeatures import demo
from arfeatures.catalogue import arf
from arfeatures.catalogue.codes import decode
from arfeatures.io import pictures, records
from tests import scenes
from tests.mutation import mutated

VERSION_1 = Path(__file__).with_name("data") / "version1.arf"  # the bundled poster at 240x180, 0.2 wide
SAVED = VERSION_1.read_bytes()
HEADER = 28


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    def load_bytes(content):
        path.write_bytes(content)
        return ar.load_targets(path)

    path = tmp_path_factory.mktemp("arf") / "targets.arf"
    return load_bytes


def sealed(body, version=1, count=1):
    return struct.pack("<8sIIQI", arf.MAGIC, version, count, len(body), zlib.crc32(body)) + body


def test_a_version_1_file_opens_whole_and_tracks(backend):
    targets, at, poster = ar.load_targets(VERSION_1), scenes.pose(), pictures.load(demo.POSTER)
    assert [(t.name, t.size, t.width) for t in targets.values()] == [("poster", (240, 180), 0.2)]
    assert (
        scenes.corner_error(*ar.Tracker(targets, scenes.CAMERA, backend).locate(scenes.shoot((poster, at))), poster, at)
        < 0.5
    )


def test_todays_descriptors_still_match_a_version_1_files():
    (old,) = ar.load_targets(VERSION_1).values()
    (new,) = ar.compile_targets({"poster": old.picture.bgr()}, backend="cpu").values()
    similarity = decode(old.faces[0].features["code"]).astype(int) @ decode(new.faces[0].features["code"]).T / 127**2
    assert (similarity.max(axis=0) > 0.85).mean() > 0.7


def test_the_same_input_gives_the_same_bytes_and_works_on_the_other_backend(poster, backend, tmp_path):
    first, second, third = (tmp_path / f"{name}.arf" for name in "abc")
    for path in (first, second):
        ar.compile_targets({"affiche <é>": poster}, backend=backend).save(path)
    ar.load_targets(first).save(third)
    assert first.read_bytes() == second.read_bytes() == third.read_bytes()
    with ar.Tracker(ar.load_targets(first), backend={"gl": "cpu", "cpu": "gl"}[backend]) as tracker:
        assert scenes.names(tracker.locate(scenes.shoot((poster, scenes.pose())))) == ["affiche <é>"]


def test_a_failed_save_leaves_the_old_file(targets, tmp_path, monkeypatch):
    (path := tmp_path / "kept.arf").write_bytes(SAVED)
    monkeypatch.setattr(records, "MAX_FILE_BYTES", 1000)
    with pytest.raises(ar.ArFeaturesError, match="over the limit"):
        targets.save(path)
    assert path.read_bytes() == SAVED and list(tmp_path.iterdir()) == [path]
    with pytest.raises(ar.ArFeaturesError, match="over the limit"):
        ar.load_targets(path)
    with pytest.raises(ar.ArFeaturesError, match="no such file"):
        targets.save(tmp_path / "missing" / "a.arf")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\x89PNG\r\n\x1a\n" + bytes(99), "not a target file"),
        (SAVED[:-1] + b"?", "checksum"),
        (sealed(SAVED[HEADER:], version=arf.VERSION + 1), "newer.*upgrade"),
        (sealed(SAVED[HEADER:], count=4_000_000_000), "over the limit"),
        (sealed(b"\xdd\xff\xff\xff\xff"), "malformed"),
        (sealed(SAVED[HEADER:] * 2, count=2), "two targets are named"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_named(load, content, cause):
    with pytest.raises(ar.ArFeaturesError, match=cause):
        load(content)


@given(st.integers(1, len(SAVED) - 1))
def test_any_truncation_is_reported(load, length):
    with pytest.raises(ar.ArFeaturesError, match="truncated"):
        load(SAVED[:length])


@given(st.integers(0, HEADER) | st.integers(0, len(SAVED) - 1), st.integers(0, 7))
def test_any_flipped_bit_is_reported(load, at, bit):
    with pytest.raises(ar.ArFeaturesError):
        load(SAVED[:at] + bytes([SAVED[at] ^ 1 << bit]) + SAVED[at + 1 :])


@given(mutated(msgpack.unpackb(SAVED[HEADER:])))
def test_a_well_sealed_but_odd_record_works_or_is_refused(load, poster, record):
    try:
        tracks = ar.Tracker(load(sealed(msgpack.packb(record))), backend="cpu").locate(poster[::4, ::4])
    except ar.ArFeaturesError as error:
        assert str(error)
    else:
        assert len(tracks) <= 1
