import json

import cv2
import numpy as np
import pytest
import yaml
from hypothesis import given

import arfeatures as ar
from tests.mutation import mutated

MATRIX = np.array([[610.0, 0, 300], [0, 590, 255], [0, 0, 1]])
DISTORTION = np.array([-0.2, 0.05, 0.001, 0.002, 1e-05])
SIZE = {"image_width": 640, "image_height": 480}
ROS = """image_width: 640
image_height: 480
camera_name: front
camera_matrix:
  rows: 3
  cols: 3
  data: [610, 0, 300, 0, 590, 255, 0, 0, 1]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.2, 0.05, 0.001, 0.002, 1e-05]
projection_matrix:
  rows: 3
  cols: 4
  data: [500, 0, 300, 0, 0, 500, 255, 0, 0, 0, 1, 0]
"""
BY_NAME = dict(zip(("k1", "k2", "p1", "p2", "k3"), DISTORTION.tolist(), strict=True))
FOCALS = {"fx": 610, "fy": 590, "cx": 300, "cy": 255}


def by_opencv(kind, flags=0):
    storage = cv2.FileStorage(f".{kind}", cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY | flags)
    for key, value in (SIZE | {"camera_matrix": MATRIX, "distortion_coefficients": DISTORTION[None]}).items():
        storage.writeComment("flags: +fix_k4")
        storage.write(key, value)
    return storage.releaseAndGetString()


SAVED = {
    **{kind: by_opencv(kind) for kind in ("yml", "xml", "json")},
    **{f"{kind} in base64": by_opencv(kind, cv2.FILE_STORAGE_BASE64) for kind in ("yml", "xml", "json")},
    "ros": ROS,
    "no name": ROS.replace("front", ""),
    "hexadecimal name": ROS.replace("front", "00b09d0100a01a9a"),
    "saved again": yaml.safe_dump(yaml.safe_load(ROS)),
    "quoted": ROS.replace("0.05", '"0.05"').replace("640", "'640'"),
    "tabs": ROS.replace("590, ", "590,\n\t\t"),
    "numpy dump": yaml.dump(SIZE | {"mtx": np.asfortranarray(MATRIX), "dist": DISTORTION[None]}),
    "named coefficients": json.dumps(SIZE | {"K": MATRIX.tolist(), "distortion": dict(sorted(BY_NAME.items()))}),
    "orb-slam": yaml.dump({f"Camera.{k}": v for k, v in (FOCALS | BY_NAME | {"width": 640, "height": 480}).items()}),
    "nested": yaml.dump(
        {"cam0": {"intrinsics": [*FOCALS.values()], "D": DISTORTION.tolist(), "resolution": [640, 480]}}
    ),
    **{
        key: json.dumps(SIZE | {"cameraMatrix": MATRIX.tolist(), key: [DISTORTION.tolist()]})
        for key in ("dist", "dist_coeff", "distortionCoefficients", "distCoefs", "distortion_parameters")
    },
}


def check(camera):
    assert camera.size == (640, 480)
    np.testing.assert_allclose(camera.matrix, MATRIX)
    np.testing.assert_allclose(np.trim_zeros(camera.distortion), DISTORTION)


@pytest.mark.parametrize("kind", SAVED)
@pytest.mark.parametrize("saved_on_windows", [False, True])
def test_files_as_people_save_them(tmp_path, kind, saved_on_windows):
    (path := tmp_path / "caméra.txt").write_text(SAVED[kind], *(("utf-8-sig", None, "\r\n") * saved_on_windows))
    check(ar.Camera.load(path, (1, 1)))


def test_npz_and_a_missing_size(tmp_path):
    np.savez(path := tmp_path / "a.npz", mtx=MATRIX, dist=DISTORTION, rvecs=np.array([None, 1], object))
    check(ar.Camera.load(path, (640, 480)))
    for size, cause in ((None, "pass size="), ((1920, 1080), "not that of a 1920x1080")):
        with pytest.raises(ar.ArFeaturesError, match=cause):
            ar.Camera.load(path, size)


def test_code_in_a_file_is_not_run(tmp_path):
    (path := tmp_path / "a.yml").write_text(f"{ROS}note: !!python/object/apply:os.mkdir [{tmp_path / 'ran'}]")
    check(ar.Camera.load(path))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "needs a camera_matrix"),
        ("{[", "not a calibration"),
        (ROS.replace("image_width", "breadth"), "image_width"),
        (ROS.replace("plumb_bob", "double_sphere"), "doublesphere"),
        (ROS.replace("0.05", "high"), "does not hold numbers"),
        (ROS.replace("distortion_coefficients", "lens"), "lens may hold distortion"),
        (ROS.replace(", 0.002, 1e-05", ""), "3 distortion coefficients"),
        (ROS.replace(", 1e-05", "").replace("distortion_model", "note"), "fisheye's or a pinhole's"),
        (ROS + "dist: [0.1, 0, 0, 0, 0]", "disagree"),
        (yaml.dump({side: yaml.safe_load(ROS) for side in ("left", "right")}), "2 cameras"),
    ],
)
def test_bad_files_are_named(tmp_path, text, cause):
    (path := tmp_path / "camera.yml").write_text(text)
    with pytest.raises(ar.ArFeaturesError, match=cause):
        ar.Camera.load(path)


@given(mutated(yaml.safe_load(ROS)))
def test_a_damaged_file_gives_a_camera_or_our_error(tmp_path_factory, document):
    (path := tmp_path_factory.getbasetemp() / "damaged.yml").write_text(yaml.dump(document))
    try:
        assert np.isfinite(ar.Camera.load(path).matrix).all()
    except ar.ArFeaturesError as error:
        assert "damaged.yml" in str(error)


@pytest.mark.parametrize(
    ("name", "size", "focal", "k3"),
    [
        ("no_size.yml", (1536, 2048), 1730.4048, 0.2315557),
        ("python_dump.yml", (1440, 1080), 1172.3263, -0.0815730),
        ("python_lists.yaml", (1280, 720), 950.8082, -1.7791292),
        ("with_tab.yml", None, 978.6331, 0.5236873),
    ],
)
def test_public_files(data, name, size, focal, k3):
    camera = ar.Camera.load(data / "reports" / "calibrations" / name, size)
    assert (camera.matrix[0, 0], camera.distortion[4]) == pytest.approx((focal, k3), rel=1e-5)
