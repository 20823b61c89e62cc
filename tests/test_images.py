import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms

import arfeatures as ar
from arfeatures import images
from tests import scenes

ART = scenes.artwork(5)
RGB = Image.fromarray(ART[..., ::-1])
STORED_AS = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_90",
    7: "TRANSVERSE",
    8: "ROTATE_270",
}


def oriented(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return RGB.transpose(Image.Transpose[STORED_AS[orientation]]), {"exif": exif}


SAVED = {
    "plain.jpg": (RGB, {}),
    "PHOTO.JPG": (RGB, {}),
    "affiche été.jpg": (RGB, {}),
    "grey.jpg": (RGB.convert("L"), {}),
    "cmyk.jpg": (RGB.convert("CMYK"), {}),
    "progressive.jpg": (RGB, {"progressive": True}),
    "profile.jpg": (RGB, {"icc_profile": ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()}),
    "broken profile.jpg": (RGB, {"icc_profile": b"nonsense"}),
    "palette.png": (RGB.quantize(256), {}),
    "deep.png": (Image.fromarray(np.asarray(RGB.convert("L")).astype(np.uint16) * 257), {}),
    "picture.webp": (RGB, {}),
    **{f"exif{orientation}.jpg": oriented(orientation) for orientation in STORED_AS},
}


@pytest.mark.parametrize("name", SAVED)
def test_files_as_people_save_them_compile_as_the_clean_picture(tmp_path, name):
    image, options = SAVED[name]
    image.save(tmp_path / name, quality=95, **options)
    (tmp_path / f"._{name}").write_bytes(b"resource fork")
    (tmp_path / "Thumbs.db").write_bytes(b"")
    targets, at = ar.compile_targets(tmp_path, backend="cpu"), scenes.pose()
    (track,) = ar.Tracker(targets, scenes.CAMERA, "cpu").locate(scenes.shoot((ART, at)))
    assert (track.name, track.target.size) == (name.rpartition(".")[0], (400, 300))
    assert scenes.corner_error(track, ART, at) < 0.3


def test_every_sample_format_decodes_as_opencv_decodes_it(data):
    files = sorted(data.glob("formats/*/*.[jp][pn]g"))
    assert len(files) > 40
    for path in files:
        ours = images.load(path)
        expected = cv2.imread(str(path), cv2.IMREAD_UNCHANGED if path.suffix == ".png" else cv2.IMREAD_COLOR)
        expected = expected >> 8 if expected.dtype == np.uint16 else expected
        assert ours.shape[:2] == expected.shape[:2], path
        assert np.abs(np.atleast_3d(ours).astype(int) - np.atleast_3d(expected)).mean() < 1, path


def test_arrays_of_every_kind_give_the_same_pixels():
    read_only = ART.copy()
    read_only.flags.writeable = False
    grey = images.to_grey(ART)
    for same in (
        RGB,
        ART / 255,
        ART.astype(np.float32),
        ART.astype(np.uint16) * 257,
        ART.astype(int),
        read_only,
        np.asfortranarray(ART),
    ):
        np.testing.assert_array_equal(images.to_grey(images.load(same)), grey)
    np.testing.assert_array_equal(images.load(ART[..., ::-1], "rgb"), ART)
    np.testing.assert_array_equal(images.load(grey[..., None]), grey)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        ("missing.png", "no such file"),
        (__file__, "not an image"),
        (np.zeros((0, 5)), "empty"),
        (np.zeros((4, 4, 2)), "shape"),
        (np.zeros(9), "shape"),
        (np.full((4, 4), np.nan), "NaN"),
        (np.full((4, 4), 9000.0), "values run"),
        (np.full((4, 4), "a"), "numbers"),
        (np.broadcast_to(np.uint8(0), (20_000, 20_000)), "limit"),
        (None, "NoneType"),
    ],
)
def test_bad_images_are_named(image, cause):
    with pytest.raises(ar.ArFeaturesError, match=cause):
        ar.Detector("cpu").detect(image)


def test_a_truncated_file_is_refused(tmp_path):
    RGB.save(path := tmp_path / "cut.jpg")
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(ar.ArFeaturesError, match="truncated"):
        images.load(path)
