"""glTF models look as the specification says."""

import base64
import json
import struct

import cv2
import numpy as np
import pytest
from hypothesis import given

import arfeatures as ar
from tests.mutation import mutated
from tests.scenes import CAMERA, pose, shoot

SQUARE = np.float32([[-1, 0, -1], [-1, 0, 1], [1, 0, -1], [1, 0, 1]])  # a strip that faces up
UV = (SQUARE[:, ::2] + 1) / 2
UNLIT = {"extensions": {"KHR_materials_unlit": {}}}
TEXELS = np.uint8([[[0, 0, 255, 255], [0, 255, 0, 255]], [[255, 0, 0, 255], [255, 255, 255, 64]]])  # BGRA
RED, GREEN, BLUE, WHITE, BLACK = (0, 0, 255), (0, 255, 0), (255, 0, 0), (255, 255, 255), (0, 0, 0)


def data_uri(data):
    return f"data:application/octet-stream;base64,{base64.b64encode(bytes(data)).decode()}"


def document(*primitives, wrap=10497, node=None):
    """Each primitive is its material, mode and attributes."""
    tree = {"asset": {"version": "2.0"}, "nodes": [{"mesh": 0} | (node or {})], "meshes": [{"primitives": []}]}
    tree |= {"images": [{"uri": data_uri(cv2.imencode(".png", TEXELS)[1])}], "textures": [{"source": 0, "sampler": 0}]}
    tree |= {"samplers": [{"magFilter": 9728, "wrapS": wrap}], "materials": [], "accessors": [], "bufferViews": []}
    binary = b""
    for material, mode, attributes in primitives:
        numbers = {name: len(tree["accessors"]) + n for n, name in enumerate(attributes)}
        for values in attributes.values():
            kind = {"componentType": 5121, "normalized": True} if values.dtype == np.uint8 else {"componentType": 5126}
            shape = {"count": len(values), "type": f"VEC{values.shape[1]}"}
            tree["accessors"].append({"bufferView": len(tree["bufferViews"])} | kind | shape)
            tree["bufferViews"].append({"buffer": 0, "byteOffset": len(binary), "byteLength": values.nbytes})
            binary += values.tobytes()
        tree["meshes"][0]["primitives"].append(
            {"attributes": numbers, "mode": mode, "material": len(tree["materials"])}
        )
        tree["materials"].append(material)
    return tree | {"buffers": [{"uri": data_uri(binary), "byteLength": len(binary)}]}


def square(base=None, material=None, **attributes):
    return (
        UNLIT | {"pbrMetallicRoughness": base or {}} | (material or {}),
        5,
        {"POSITION": SQUARE, "TEXCOORD_0": UV} | attributes,
    )


def textured(material=None, transform=None, **reference):
    reference |= {"index": 0, "extensions": {"KHR_texture_transform": transform or {}}}
    return square({"baseColorTexture": reference}, material, TEXCOORD_1=1 - UV)


def cube(material):
    turns = [(0, 0, 0), (2, 0, 0), (1, 0, 0), (-1, 0, 0), (0, 0, 1), (0, 0, -1)]
    faces = ((SQUARE + np.float32([0, 1, 0])) @ cv2.Rodrigues(np.float32(turn) * np.pi / 2)[0] for turn in turns)
    return document(*((material, 5, {"POSITION": face}) for face in faces))


def save_model(path, tree):
    text = json.dumps(tree).encode()
    header = struct.pack("<4sIII4s", b"glTF", 2, 20 + len(text), len(text), b"JSON") * (path.suffix == ".glb")
    path.write_bytes(header + text)
    return path


@pytest.fixture(scope="module")
def track(targets, poster):
    return ar.Tracker(targets, CAMERA).locate(shoot((poster, pose(tilt=0))))[0]


def half(colour):
    return {"baseColorFactor": [*colour, 0.5]}


CASES = {  # the colours of the top left, top right, bottom left and bottom right quarters, over black
    "no factor is white": (document(square()), [WHITE] * 4),
    "a factor is linear": (document(square({"baseColorFactor": [0.5, 0.2, 0.002, 0]})), [(7, 124, 188)] * 4),
    "vertex colours multiply it": (
        document(square({"baseColorFactor": [0.5, 1, 1, 1]}, COLOR_0=np.uint8([[255, 51, 0, 255]] * 4))),
        [(0, 124, 188)] * 4,
    ),
    "opaque ignores alpha": (document(textured()), [RED, GREEN, BLUE, WHITE]),
    "mask": (document(textured({"alphaMode": "MASK"})), [RED, GREEN, BLUE, BLACK]),
    "cutoff": (document(textured({"alphaMode": "MASK", "alphaCutoff": 0.2})), [RED, GREEN, BLUE, WHITE]),
    "blend": (document(textured({"alphaMode": "BLEND"})), [RED, GREEN, BLUE, (64, 64, 64)]),
    "glass listed first": (
        document(
            square(half((1, 0, 0)), {"alphaMode": "BLEND"}, POSITION=SQUARE + np.float32([0, 0.1, 0])),
            square(half((0, 0, 1))),
        ),
        [(128, 0, 128)] * 4,
    ),
    "second uv set": (document(textured(texCoord=1)), [WHITE, BLUE, GREEN, RED]),
    "offset": (document(textured(transform={"offset": [0.5, 0]})), [GREEN, RED, WHITE, BLUE]),
    "clamp": (document(textured(transform={"offset": [0.5, 0]}), wrap=33071), [GREEN, GREEN, WHITE, WHITE]),
    "mirror": (document(textured(transform={"offset": [1, 0]}), wrap=33648), [GREEN, RED, WHITE, BLUE]),
    # The extension's own example: this selects the texture's lower left quarter.
    "rotation": (
        document(textured(transform={"offset": [0, 1], "rotation": np.pi / 2, "scale": [0.5, 0.5]})),
        [BLUE] * 4,
    ),
    "the back is not drawn": (document(square(), node={"rotation": [1, 0, 0, 0]}), [BLACK] * 4),
    "double sided": (document(square(material={"doubleSided": True}), node={"rotation": [1, 0, 0, 0]}), [WHITE] * 4),
    "a turned node": (document(textured(), node={"rotation": [0, 0.7071, 0, 0.7071]}), [GREEN, WHITE, RED, BLUE]),
    "a mirrored node": (document(textured(), node={"scale": [-1, 1, 1]}), [GREEN, RED, WHITE, BLUE]),
}


@pytest.mark.gl
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("bottom_up", [False, True])
def test_colours(track, tmp_path, case, bottom_up):
    tree, expected = CASES[case]
    x, y = np.rint(track.project([(x, y, 0) for y in (0.02, -0.02) for x in (-0.02, 0.02)])).astype(int).T
    with ar.Compositor(bottom_up=bottom_up) as compositor:
        compositor.place(save_model(tmp_path / "a.glb", tree))
        for _ in range(2):
            np.testing.assert_allclose(
                compositor.render(np.zeros((480, 640), np.uint8), [track])[y, x], expected, atol=2
            )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"extensionsRequired": ["KHR_draco_mesh_compression"]}, "needs KHR_draco_mesh_compression"),
        ({"buffers": [{"uri": "../secret.bin"}]}, "not a file in its folder"),
        ({"nodes": [{"children": [0]}], "scenes": [{"nodes": [0]}]}, "two parents"),
        ({"meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "mode": 0}]}]}, "points or lines"),
    ],
)
def test_what_is_not_supported_is_named(tmp_path, change, cause):
    with pytest.raises(ar.ArFeaturesError, match=cause):
        ar.Model(save_model(tmp_path / "a.gltf", document(square()) | change))


@given(mutated(document(textured())))
def test_a_damaged_model_loads_or_gives_our_error(tmp_path_factory, tree):
    (path := tmp_path_factory.getbasetemp() / "damaged.gltf").write_text(json.dumps(tree, default=repr))
    try:
        assert all(np.isfinite(mesh.vertices["position"]).all() for mesh in ar.Model(path).meshes)
    except ar.ArFeaturesError as error:
        assert "damaged.gltf" in str(error)
