"""Puts pictures, videos and models on tracked targets, with OpenGL."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Literal, TypeAlias, TypeVar

import moderngl
import numpy as np

from arfeatures import images
from arfeatures.catalogue.face import Face
from arfeatures.closing import Closing
from arfeatures.detect.detector import Detector, FrameLike
from arfeatures.errors import ArFeaturesError
from arfeatures.gl.context import Device
from arfeatures.io import pictures
from arfeatures.io.pictures import ImageLike
from arfeatures.io.video import NOMINAL_INTERVAL
from arfeatures.names import as_listed
from arfeatures.render.content import MODEL_SUFFIXES, Model, Playback, sheet
from arfeatures.render.occlusion import occlusion_mask
from arfeatures.render.stage import Placed, Slot, Stage
from arfeatures.track.track import Track

T = TypeVar("T")
Occlusion: TypeAlias = np.ndarray | moderngl.Texture | Literal["auto"] | None


class Compositor(Closing):
    """Draws a frame with content on its tracks, in a context of its own or a host's `ctx`.

    Arrays are BGR. Textures, given and returned, have their first row on top unless `bottom_up`.
    """

    def __init__(self, ctx: moderngl.Context | None = None, *, bottom_up: bool = False) -> None:
        self._device = device = Device(ctx)
        self._stage = stage = device.run(Stage, device.ctx, bottom_up)
        self._reader = Detector("cpu")
        self._texture_reader = reader = Detector(ctx=ctx, max_features=1, bottom_up=bottom_up) if ctx else self._reader
        self._hosted, self._time, self._lock = ctx is not None, 0.0, threading.Lock()
        self._playing: dict[Slot, Playback] = {}
        playing = self._playing

        def release() -> None:
            for playback in playing.values():
                playback.close()
            reader.close()
            device.close(stage.release)

        self._close_with(release, when_collected=ctx is None)

    def place(self, content: ImageLike | Model | None, on: str | None = None, face: str | None = None) -> None:
        """Show a picture, a video file or a model on the target named `on`, or else on all others. None clears it.

        Pictures and videos are stretched over each of the target's pictures, or only over the `face` of that name.
        """
        self._check_open()
        playback = None
        if isinstance(content, str | os.PathLike) and (suffix := Path(content).suffix.lower()) not in pictures.SUFFIXES:
            if suffix in MODEL_SUFFIXES:
                content = Model(content)
            else:
                playback = Playback(Path(content))
                content = playback.frame
        meshes = (
            [] if content is None else content.meshes if isinstance(content, Model) else [sheet(pictures.load(content))]
        )
        with self._lock:
            self._device.run(self._stage.set_prop, (on, face), meshes, isinstance(content, Model))
            if replaced := self._playing.pop((on, face), None):
                replaced.close()
            if playback:
                self._playing[on, face] = playback

    def render(
        self, frame: FrameLike, tracks: Sequence[Track], occlusion: Occlusion = None, timestamp: float | None = None
    ) -> np.ndarray:
        """The composite as a BGR array.

        `occlusion` marks what stays in front: a mask of any size (bool, 0 to 1, or 0 to 255), or "auto" to derive
        one from where the frame differs from the targets. `timestamp`, in seconds, paces videos.
        """
        return self._compose(frame, tracks, occlusion, timestamp, self._stage.read)

    def render_texture(
        self, frame: FrameLike, tracks: Sequence[Track], occlusion: Occlusion = None, timestamp: float | None = None
    ) -> moderngl.Texture:
        """The composite as an RGBA texture of the host's context. It stays the compositor's, which reuses it."""
        self._check_hosted()
        return self._compose(frame, tracks, occlusion, timestamp, lambda: self._stage.result.texture)

    def render_to(
        self,
        framebuffer: moderngl.Framebuffer,
        frame: FrameLike,
        tracks: Sequence[Track],
        occlusion: Occlusion = None,
        timestamp: float | None = None,
    ) -> None:
        """Fill a framebuffer's viewport with the composite, upright as a window shows it: pass `ctx.screen`."""
        self._check_hosted()
        self._compose(frame, tracks, occlusion, timestamp, lambda: self._stage.show(framebuffer))

    def _check_hosted(self) -> None:
        if not self._hosted:
            raise ArFeaturesError("drawing to a texture or a window needs your context: pass it as ctx=")

    def _compose(
        self,
        frame: FrameLike,
        tracks: Sequence[Track],
        occlusion: Occlusion,
        timestamp: float | None,
        finish: Callable[[], T],
    ) -> T:
        self._check_open()
        frame = self._texture_reader.read(frame)
        if isinstance(occlusion, str):
            if occlusion != "auto":
                raise ArFeaturesError(f"occlusion is a mask, 'auto' or None, not {occlusion!r}")
            occlusion = occlusion_mask(
                frame, tracks, self._reader if isinstance(frame, np.ndarray) else self._texture_reader
            )
        mask = None if occlusion is None else self._texture_reader.read(occlusion)
        if isinstance(mask, np.ndarray):
            mask = images.to_mask(mask)
        background = images.to_bgra(frame) if isinstance(frame, np.ndarray) else frame

        def paint() -> T:
            self._time = self._time + NOMINAL_INTERVAL if timestamp is None else timestamp
            placed = []
            for track, face, slot in self._slots(tracks):
                if slot in self._playing:
                    self._stage.props[slot].show(self._playing[slot].frame_at(self._time))
                placed.append(Placed(track, face, self._stage.props[slot]))
            self._stage.draw(background, tracks, placed, mask)
            return finish()

        with self._lock:
            return self._device.run(paint)

    def _slots(self, tracks: Sequence[Track]) -> Iterator[tuple[Track, Face, Slot]]:
        """For each face, the most particular content. A model for a whole target stands on its first face."""
        props, names = self._stage.props, {name for name, _ in self._stage.props}
        for track in tracks:
            name = as_listed(track.name, names)
            for face in track.target.faces:
                slot = next(
                    (
                        slot
                        for slot in ((name, face.name), (None, face.name), (name, None), (None, None))
                        if slot in props
                    ),
                    None,
                )
                if slot and not (props[slot].solid and slot[1] is None and face is not track.target.faces[0]):
                    yield track, face, slot
