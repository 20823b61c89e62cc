"""Reads a glTF 2.0 model's triangles and base colours, in its resting pose.

Mesh libraries drop what the colours depend on: second UV sets, texture transforms and samplers.
"""

import base64
import functools
import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from arfeatures import images
from arfeatures.errors import ArFeaturesError
from arfeatures.io import pictures
from arfeatures.io.meshes import VERTEX, Material, Mesh, Wrap, face_normals, unit

MAX_TRIANGLES = 5_000_000
EXTENSIONS = {"KHR_materials_unlit", "KHR_mesh_quantization", "KHR_texture_transform", "EXT_texture_webp"}
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_WRAPS: dict[int, Wrap] = {33071: "clamp", 33648: "mirror", 10497: "repeat"}
_TRIANGLES, _STRIP, _FAN = 4, 5, 6
_NEAREST = 9728


def read(path: Path) -> list[Mesh]:
    try:
        return _Document(path).meshes()
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError, struct.error) as error:
        raise ArFeaturesError(f"not a readable glTF model ({type(error).__name__}: {error})") from error


class _Document:
    def __init__(self, path: Path) -> None:
        self._folder, content, self._binary = path.parent.resolve(), path.read_bytes(), b""
        if content.startswith(b"glTF"):
            (length,) = struct.unpack_from("<I", content, 12)
            content, self._binary = content[20 : 20 + length], content[28 + length :]
        self._tree = json.loads(content)
        if not self._tree["asset"]["version"].startswith("2."):
            raise ArFeaturesError("only glTF 2 is supported")
        if unknown := sorted({*self._tree.get("extensionsRequired", [])} - EXTENSIONS):
            raise ArFeaturesError(f"it needs {', '.join(unknown)}, which is not supported: export it without")
        self._buffer, self._image = functools.cache(self._read_buffer), functools.cache(self._read_image)
        self._material = functools.cache(self._read_material)
        self._triangles = 0

    def meshes(self) -> list[Mesh]:
        nodes = self._tree.get("nodes", [])
        children = {child for node in nodes for child in node.get("children", [])}
        scenes = self._tree.get("scenes") or [{"nodes": [i for i in range(len(nodes)) if i not in children]}]
        self._places: dict[int, np.ndarray] = {}
        self._place(scenes[self._tree.get("scene", 0)].get("nodes", []), np.eye(4))
        return [mesh for index in self._places if "mesh" in nodes[index] for mesh in self._node_meshes(index)]

    def _place(self, indices: list[int], parent: np.ndarray) -> None:
        for index in indices:
            if index in self._places:
                raise ValueError("a node has two parents")
            node = self._tree["nodes"][index]
            self._places[index] = parent @ _local_matrix(node)
            self._place(node.get("children", []), self._places[index])

    def _node_meshes(self, index: int) -> Iterator[Mesh]:
        node = self._tree["nodes"][index]
        mesh = self._tree["meshes"][node["mesh"]]
        for primitive in mesh["primitives"]:
            attributes, weights = primitive["attributes"], node.get("weights", mesh.get("weights", []))
            if "POSITION" not in attributes:
                continue
            points = self._morphed(primitive, "POSITION", weights)
            faces = self._faces(primitive, len(points))
            place = self._skinned(node["skin"], attributes) if "skin" in node else self._places[index][None]
            linear = place[:, :3, :3]
            faces = faces[:, ::-1] if np.linalg.det(linear[0]) < 0 else faces  # a mirrored part keeps its front
            vertices = np.zeros(faces.shape, VERTEX)
            vertices["position"] = ((linear @ points[..., None])[..., 0] + place[:, :3, 3])[faces]
            vertices["normal"] = unit(face_normals(vertices))
            if "NORMAL" in attributes:
                normals = self._morphed(primitive, "NORMAL", weights)[:, None]
                vertices["normal"] = unit((normals @ np.linalg.pinv(linear))[:, 0])[faces]
            material, vertices["colour"], sampled = self._material(primitive.get("material"))
            if "COLOR_0" in attributes:
                colours = self._accessor(attributes["COLOR_0"])
                vertices["colour"][..., : colours.shape[1]] *= colours[faces]
            if sampled:
                vertices["uv"] = self._coordinates(sampled, attributes)[faces]
            if len(vertices):
                yield Mesh(vertices, material)

    def _faces(self, primitive: Any, count: int) -> np.ndarray:
        order = self._accessor(primitive["indices"])[:, 0] if "indices" in primitive else np.arange(count)
        mode, at = primitive.get("mode", _TRIANGLES), np.arange(len(order) - 2)
        if mode == _TRIANGLES:
            faces = order[: len(order) // 3 * 3].reshape(-1, 3)
        elif mode == _STRIP:
            faces = order[np.column_stack([at, at + 1 + at % 2, at + 2 - at % 2])]
        elif mode == _FAN:
            faces = order[np.column_stack([at + 1, at + 2, 0 * at])]
        else:
            raise ArFeaturesError("it has points or lines, which are not supported: export only its triangles")
        self._triangles += len(faces)
        if self._triangles > MAX_TRIANGLES:
            raise ArFeaturesError(f"it is over the limit of {MAX_TRIANGLES} triangles")
        return faces

    def _morphed(self, primitive: Any, name: str, weights: list[float]) -> np.ndarray:
        shapes = zip(weights, primitive.get("targets", []), strict=False)
        moves = (weight * self._accessor(shape[name]) for weight, shape in shapes if weight and name in shape)
        return sum(moves, self._accessor(primitive["attributes"][name]).astype(float))

    def _skinned(self, index: int, attributes: Any) -> np.ndarray:
        """A matrix for each vertex."""
        skin = self._tree["skins"][index]
        joints = np.array([self._places[joint] for joint in skin["joints"]])
        if "inverseBindMatrices" in skin:
            joints = (
                joints @ self._accessor(skin["inverseBindMatrices"]).reshape(-1, 4, 4).swapaxes(1, 2)[: len(joints)]
            )
        sets = [name.removeprefix("JOINTS") for name in attributes if name.startswith("JOINTS_")]
        used, weights = (
            np.hstack([self._accessor(attributes[kind + n]) for n in sets]) for kind in ("JOINTS", "WEIGHTS")
        )
        return np.einsum("vj,vjab->vab", weights, joints[used])

    def _read_material(self, index: int | None) -> tuple[Material, list[float], Any]:
        """With its base colour factor, and its reference to a texture."""
        entry = {} if index is None else self._tree["materials"][index]
        extensions, options = entry.get("extensions", {}), dict[str, Any]()
        base = entry.get("pbrMetallicRoughness", {})
        if not base and "KHR_materials_pbrSpecularGlossiness" in extensions:
            raise ArFeaturesError("it needs KHR_materials_pbrSpecularGlossiness, which is not supported")
        if sampled := base.get("baseColorTexture"):
            texture = self._tree["textures"][sampled["index"]]
            sampler = self._tree["samplers"][texture["sampler"]] if "sampler" in texture else {}
            options = {
                "texture": self._image(texture.get("extensions", {}).get("EXT_texture_webp", texture)["source"]),
                "wrap": tuple(_WRAPS[sampler.get(axis, 10497)] for axis in ("wrapS", "wrapT")),
                "nearest": sampler.get("magFilter") == _NEAREST,
            }
        material = Material(
            alpha_mode=entry.get("alphaMode", "OPAQUE"),
            alpha_cutoff=float(entry.get("alphaCutoff", 0.5)),
            double_sided=bool(entry.get("doubleSided")),
            lit="KHR_materials_unlit" not in extensions,
            **options,
        )
        return material, base.get("baseColorFactor", [1, 1, 1, 1]), sampled

    def _coordinates(self, sampled: Any, attributes: Any) -> np.ndarray:
        transform = sampled.get("extensions", {}).get("KHR_texture_transform", {})
        uv = self._accessor(attributes[f"TEXCOORD_{transform.get('texCoord', sampled.get('texCoord', 0))}"])
        cos, sin = np.cos(transform.get("rotation", 0)), np.sin(transform.get("rotation", 0))
        return uv * transform.get("scale", 1) @ np.array([[cos, -sin], [sin, cos]]) + transform.get("offset", 0)

    def _accessor(self, index: int) -> np.ndarray:
        """(count, width). Normalized integers come as floats."""
        entry = self._tree["accessors"][index]
        kind, shape = np.dtype(_COMPONENTS[entry["componentType"]]), (entry["count"], _WIDTHS[entry["type"]])
        if shape[0] > 3 * MAX_TRIANGLES:
            raise ArFeaturesError(f"it is over the limit of {MAX_TRIANGLES} triangles")
        values = self._array(entry, kind, shape).copy() if "bufferView" in entry else np.zeros(shape, kind)
        if sparse := entry.get("sparse"):
            at = self._array(
                sparse["indices"], np.dtype(_COMPONENTS[sparse["indices"]["componentType"]]), (sparse["count"], 1)
            )
            values[at[:, 0]] = self._array(sparse["values"], kind, (sparse["count"], shape[1]))
        return np.maximum(values / np.iinfo(kind).max, -1) if entry.get("normalized") else values

    def _array(self, entry: Any, kind: np.dtype, shape: tuple[int, int]) -> np.ndarray:
        stride = self._tree["bufferViews"][entry["bufferView"]].get("byteStride", kind.itemsize * shape[1])
        data = self._view(entry["bufferView"])[entry.get("byteOffset", 0) :]
        if stride <= 0 or not 0 < (shape[0] - 1) * stride + kind.itemsize * shape[1] <= len(data):
            raise ValueError("an accessor runs past its buffer")
        return np.ndarray(shape, kind, data, 0, (stride, kind.itemsize))

    def _view(self, index: int) -> memoryview:
        view = self._tree["bufferViews"][index]
        return memoryview(self._buffer(view["buffer"]))[view.get("byteOffset", 0) :][: view["byteLength"]]

    def _read_buffer(self, index: int) -> bytes:
        entry = self._tree["buffers"][index]
        return self._resource(entry["uri"]) if "uri" in entry else self._binary

    def _read_image(self, index: int) -> np.ndarray:
        entry = self._tree["images"][index]
        data = self._resource(entry["uri"]) if "uri" in entry else self._view(entry["bufferView"])
        return images.to_bgra(pictures.load(data, to_srgb=False))  # the specification has profiles ignored

    def _resource(self, uri: str) -> bytes:
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        path = (self._folder / unquote(uri)).resolve()
        if not (path.is_relative_to(self._folder) and path.is_file()):
            raise ArFeaturesError(f"it links to {uri!r:.200}, which is not a file in its folder")
        return path.read_bytes()


def _local_matrix(node: Any) -> np.ndarray:
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    *axis, w = unit(np.array(node.get("rotation", [0, 0, 0, 1]), float))
    cross, matrix = np.cross(np.eye(3), axis), np.eye(4)
    matrix[:3, :3] = (np.eye(3) + 2 * w * cross + 2 * cross @ cross) * node.get("scale", 1)
    matrix[:3, 3] = node.get("translation", 0)
    return matrix
