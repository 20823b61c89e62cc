import io

import cv2
import numpy as np
import pillow_heif
import pypdfium2
import pytest
from PIL import Image, ImageCms

import arfeatures as ar
from arfeatures import geometry, images
from arfeatures.io.pictures import load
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
    "picture.avif": (RGB, {}),
    "integers.tif": (RGB.convert("L").convert("I"), {}),
    **{f"exif{orientation}.tif": oriented(orientation) for orientation in STORED_AS},
    "packed.tif": (oriented(6)[0], oriented(6)[1] | {"compression": "tiff_lzw"}),
    "turned.png": oriented(6),
    **{f"exif{orientation}.jpg": oriented(orientation) for orientation in STORED_AS},
}


@pytest.mark.parametrize("name", SAVED)
def test_files_as_people_save_them_compile_as_the_clean_picture(tmp_path, name):
    image, options = SAVED[name]
    image.save(tmp_path / name, **options | ({} if name.endswith("tif") else {"quality": 95}))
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
        ours = load(path)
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
        np.testing.assert_array_equal(images.to_grey(load(same)), grey)
    np.testing.assert_array_equal(load(ART[..., ::-1], "rgb"), ART)
    np.testing.assert_array_equal(load(grey[..., None]), grey)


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
        (b"no picture", "bytes given: not an image"),
        (b"%PDF-1.7 cut short", "not a readable PDF"),
        (b"<svg", "damaged SVG"),
    ],
)
def test_bad_images_are_named(image, cause):
    with pytest.raises(ar.ArFeaturesError, match=cause):
        ar.Detector("cpu").detect(image)


def test_a_truncated_file_is_refused(tmp_path):
    RGB.save(path := tmp_path / "cut.jpg")
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(ar.ArFeaturesError, match="truncated"):
        load(path)


SVG = """<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" width="200mm" height="150mm"
viewBox="0 0 400 300"><title>été</title><image width="400" height="300" xlink:href="{}"/></svg>"""


def test_heic_pdf_and_svg_are_read_and_other_files_are_named(tmp_path):
    art = {name: scenes.artwork(seed) for seed, name in enumerate(("phone", "print", "drawing"), 11)}
    rgb = {name: Image.fromarray(picture[..., ::-1]) for name, picture in art.items()}
    pillow_heif.from_pillow(rgb["phone"]).save(tmp_path / "phone.HEIC", quality=90)
    rgb["print"].save(tmp_path / "print.pdf", quality=95)
    (tmp_path / "links").mkdir()
    rgb["drawing"].save(tmp_path / "links" / "a b.png")
    (tmp_path / "drawing.svg").write_text(SVG.format("links/a%20b.png"), "utf-8-sig")
    (tmp_path / "source.psd").touch()
    with pytest.warns(ar.InputWarning, match="not used: 'links', 'source.psd'"):
        tracker = ar.Tracker(ar.compile_targets(tmp_path, backend="cpu"), scenes.CAMERA)
    for name, picture in art.items():
        (track,) = tracker.locate(scenes.shoot((picture, scenes.pose())))
        assert track.name == name and scenes.corner_error(track, picture, scenes.pose()) < 0.5


def test_a_pdf_is_cut_at_its_trim_box_and_further_pages_are_named():
    with_bleed, saved = Image.fromarray(np.pad(ART[..., ::-1], ((30, 30), (50, 50), (0, 0)))), io.BytesIO()
    with_bleed.save(saved, "PDF", save_all=True, append_images=[RGB], quality=95)
    with pypdfium2.PdfDocument(saved.getvalue()) as document:
        document[0].set_trimbox(50, 30, 450, 330)
        document.save(trimmed := io.BytesIO())
    with pytest.warns(ar.InputWarning, match="first of its 2 pages"):
        page = load(trimmed)
    assert page.shape == (1536, 2048, 3) and np.abs(images.resize(page, (400, 300)).astype(int) - ART).mean() < 8


def test_an_svg_cannot_copy_in_a_file_from_elsewhere(tmp_path):
    RGB.save(secret := tmp_path / "secret.png")
    (tmp_path / "art").mkdir()
    for link in (secret, "../secret.png", "missing.png"):
        (path := tmp_path / "art" / "a.svg").write_text(SVG.format(link), "utf-8")
        for source in (path, path.read_bytes()):
            with pytest.raises(ar.ArFeaturesError, match="links to"):
                load(source)


def test_bytes_and_file_objects_are_images(tmp_path):
    RGB.save(buffer := io.BytesIO(), "PNG")
    (tmp_path / "a").write_bytes(buffer.getvalue())
    with open(tmp_path / "a", "rb") as file:
        for source in (buffer, buffer.getvalue(), memoryview(buffer.getvalue()), file):
            np.testing.assert_array_equal(load(source), ART)
        assert ar.compile_targets({"a": file})["a"].size == (400, 300) and not file.closed


def test_a_phones_tiled_heic_is_one_whole_frame(data):
    (frame,) = ar.read_frames(data / "reports" / "cover.heic")
    (track,) = ar.Tracker(ar.compile_targets(next(data.glob("videos/cmu_book/target.*")))).locate(frame)
    np.testing.assert_allclose(track.corners, geometry.outer_corners(images.size_of(frame)), atol=3)
