"""Draws a picture on a face, as the camera would have seen it."""

from typing import Any, NamedTuple

import moderngl
import numpy as np

from arfeatures import images
from arfeatures.catalogue.face import Face
from arfeatures.io.meshes import Material
from arfeatures.register.blur import SHARP
from arfeatures.render.appearance import Light
from arfeatures.render.layers import Layer
from arfeatures.render.props import new_texture, write_texture
from arfeatures.render.surfaces import PLACES, TRIANGLES, surface_points
from arfeatures.track.track import Track

PLAIN = Light(np.eye(3, 5), np.ones((1, 1), np.float32))
MESH_MARGIN = 0.08  # of the picture, around what is shown: room for a blurred edge
SAMPLING_BLUR = 0.5  # of a sharp frame's variance, which reading a texture adds already


class Look(NamedTuple):
    """What an insert takes on."""

    light: Light = PLAIN
    blur: tuple[float, float, float] = SHARP
    grain: float = 0.0  # share of white
    seed: int = 0


class Insert:
    def __init__(self, ctx: moderngl.Context, program: Any, layer: Layer, picture: np.ndarray) -> None:
        self._layer, self._program, self._shown = layer, program, picture
        self._aspect = picture.shape[1] / picture.shape[0]
        self._picture = new_texture(ctx, Material(images.to_bgra(picture), wrap=("clamp", "clamp")))
        self._buffers = ctx.buffer(reserve=len(PLACES) * 5 * 4), ctx.buffer(TRIANGLES.astype(np.int32))
        self._mesh = ctx.vertex_array(program, [(self._buffers[0], "3f 2f", "position", "uv")], self._buffers[1])

    def show(self, frame: np.ndarray) -> None:
        """Replace the picture with a video's frame."""
        if frame is not self._shown:
            write_texture(self._picture, images.to_bgra(frame))
            self._shown = frame

    def draw(self, track: Track, face: Face, look: Look) -> None:
        """The shade must be in texture unit 2."""
        whole, shown = self._layer.rectangles(self._aspect, face.width / face.height)
        places = shown[0] - MESH_MARGIN + PLACES * (shown[1] - shown[0] + 2 * MESH_MARGIN)
        self._buffers[0].write(np.hstack([surface_points(track, face, places), places], dtype=np.float32))
        (xx, xy, yy), tones, program = look.blur, look.light.tones, self._program
        variances, axes = np.linalg.eigh([[xx, xy], [xy, yy]])
        spreads = axes * np.sqrt(np.maximum(variances - SAMPLING_BLUR * SHARP[0], 1e-4))
        program["whole"], program["shown"], program["blur"] = (tuple(each.flat) for each in (whole, shown, spreads.T))
        program["tones"], program["black"] = tuple(tones[:, :4].T.flat), tuple(tones[:, 4])
        program["grain"], program["seed"] = look.grain, look.seed
        # Only the print's own outline needs hiding, and on a solid there is no room beyond it.
        program["bleeding"] = tuple(
            (np.abs(shown - [[0], [1]]) < 1e-6).ravel() * float(not (face.radius or face.depth))
        )
        self._picture.use(0)
        self._mesh.render()

    def release(self) -> None:
        for owned in (self._mesh, *self._buffers, self._picture):
            owned.release()
