"""Puts pictures, videos and models on tracked targets, with OpenGL."""

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import moderngl
import numpy as np

from arfeatures import images
from arfeatures.catalogue.face import Face
from arfeatures.closing import Closing
from arfeatures.detect.backend import Frame
from arfeatures.detect.detector import Detector, FrameLike, size_of
from arfeatures.displayable import Drawn
from arfeatures.errors import ArFeaturesError
from arfeatures.gl.context import Device
from arfeatures.io.pictures import ImageLike
from arfeatures.io.video import NOMINAL_INTERVAL
from arfeatures.names import as_listed
from arfeatures.render.content import Model, Playback, opened
from arfeatures.render.inserts import Insert, Look
from arfeatures.render.layers import Layer
from arfeatures.render.occlusion import covers, paint
from arfeatures.render.props import Prop
from arfeatures.render.stage import Placed, Stage
from arfeatures.track.track import Track

type Occlusion = np.ndarray | moderngl.Texture | Literal["auto"] | None
type Content = ImageLike | Model | Layer
type Slot = tuple[str | None, str | None]  # the names of a target and of a face; None stands for all others


class _Loaded(NamedTuple):
    layer: Layer
    uploaded: Prop | Insert
    playback: Playback | None


class Compositor(Closing):
    """Draws a frame with content on its tracks. It needs OpenGL.

    Parameters
    ----------
    ctx
        A host's moderngl context to draw in. Without one it opens its own.
    bottom_up
        Whether textures, given and returned, have the picture's last row first.
    natural
        Whether pictures and videos take on the frame's light, shadows, blur and grain. If not, they keep their colours.
    """

    def __init__(self, ctx: moderngl.Context | None = None, *, bottom_up: bool = False, natural: bool = True) -> None:
        self._device = device = Device(ctx)
        self._stage = stage = device.run(Stage, device.ctx, bottom_up)
        self._reader = Detector("cpu")
        self._texture_reader = reader = Detector(ctx=ctx, max_features=1, bottom_up=bottom_up) if ctx else self._reader
        self._hosted, self._natural, self._time, self._lock = ctx is not None, natural, 0.0, threading.Lock()
        self._slots: dict[Slot, list[_Loaded]] = {}
        slots = self._slots

        def release() -> None:
            for loaded in slots.values():
                _release(loaded)
            stage.release()

        self._close_with(lambda: reader.close() or device.close(release), when_collected=ctx is None)  # type: ignore[func-returns-value]

    def place(
        self, content: Content | Sequence[Content] | None, on: str | None = None, face: str | None = None
    ) -> None:
        """Choose what a target shows, in place of what it showed before.

        Parameters
        ----------
        content
            A `Layer`; or an image, a video, an animation or a model, which fills the picture; or a list of these, the
            last on top. None clears it.
        on
            A target's name. Without one, it goes on all targets that have nothing of their own.
        face
            The name of one face of a solid or a group. Without one, pictures go on each, and models on the first.
        """
        self._check_open()
        listed: Any = [] if content is None else content if isinstance(content, list | tuple) else [content]
        layers = [each if isinstance(each, Layer) else Layer(each, fit="stretch") for each in listed]
        contents = [opened(layer.content) for layer in layers]

        def load() -> None:
            _release(self._slots.pop((on, face), []))
            for layer, each in zip(layers, contents, strict=True):
                first, playback = (each.frame, each) if isinstance(each, Playback) else (each, None)
                self._slots.setdefault((on, face), []).append(
                    _Loaded(layer, self._stage.upload(layer, first), playback)
                )

        with self._lock:
            self._device.run(load)

    def render(
        self, frame: FrameLike, tracks: Sequence[Track], occlusion: Occlusion = None, timestamp: float | None = None
    ) -> np.ndarray:
        """The composite, as a BGR array (height, width, 3).

        Parameters
        ----------
        frame, tracks
            A frame, and what was tracked in it.
        occlusion
            What stays in front: a mask of any size (bool, 0 to 1, or 0 to 255), or "auto" for `occlusion_mask`.
        timestamp
            In seconds; it paces videos. Without one, each call is 1/30 s.
        """
        return self._compose(frame, tracks, occlusion, timestamp, self._stage.read).view(Drawn)

    def render_texture(
        self, frame: FrameLike, tracks: Sequence[Track], occlusion: Occlusion = None, timestamp: float | None = None
    ) -> moderngl.Texture:
        """The composite as an RGBA texture of the host's context. It stays the compositor's, which reuses it.

        Parameters
        ----------
        frame, tracks, occlusion, timestamp
            As for `render`.
        """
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
        """Fill a framebuffer's viewport with the composite, upright as a window shows it.

        Parameters
        ----------
        framebuffer
            Such as `ctx.screen`.
        frame, tracks, occlusion, timestamp
            As for `render`.
        """
        self._check_hosted()
        self._compose(frame, tracks, occlusion, timestamp, lambda: self._stage.show(framebuffer))

    def _check_hosted(self) -> None:
        if not self._hosted:
            raise ArFeaturesError("drawing to a texture or a window needs your context: pass it as ctx=")

    def _compose[T](
        self,
        frame: FrameLike,
        tracks: Sequence[Track],
        occlusion: Occlusion,
        timestamp: float | None,
        finish: Callable[[], T],
    ) -> T:
        self._check_open()
        frame = self._texture_reader.read(frame)
        if (automatic := isinstance(occlusion, str)) and occlusion != "auto":
            raise ArFeaturesError(f"occlusion is a mask, 'auto' or None, not {occlusion!r}")
        mask = None if occlusion is None or automatic else self._texture_reader.read(occlusion)
        mask = images.to_mask(mask) if isinstance(mask, np.ndarray) else mask
        covered = np.zeros(size_of(frame)[::-1], np.uint8) if automatic else None
        background = images.to_bgra(frame) if isinstance(frame, np.ndarray) else frame
        with self._lock:
            self._time = self._time + NOMINAL_INTERVAL if timestamp is None else timestamp
            placed = [each for track in tracks for each in self._placed(frame, track, covered)]

            def draw() -> T:
                for _, uploaded, playback in {loaded for loaded, _ in placed}:
                    if playback and isinstance(uploaded, Insert):
                        uploaded.show(playback.frame_at(self._time))
                self._stage.draw(background, tracks, [each for _, each in placed], covered if automatic else mask)
                return finish()

            return self._device.run(draw)

    def _placed(self, frame: Frame, track: Track, covered: np.ndarray | None) -> list[tuple[_Loaded, Placed]]:
        """It also paints what covers the track into that mask."""
        contents, looks = list(self._contents(track)), {}
        natural = self._natural and any(isinstance(loaded.uploaded, Insert) for _, loaded in contents)
        if natural or covered is not None:
            reader = self._reader if isinstance(frame, np.ndarray) else self._texture_reader
            for appearance, where in covers(frame, track, reader):
                if covered is not None:
                    paint(covered, where, appearance.positions)
                if natural:
                    looks[track.target.faces[appearance.number]] = Look(
                        appearance.light(where), track.blur, *appearance.grain
                    )
        other = next(iter(looks.values()), Look())  # for a face that is seen too steeply to judge
        return [(each, Placed(track, face, *each[:2], looks.get(face, other))) for face, each in contents]

    def _contents(self, track: Track) -> Iterator[tuple[Face, _Loaded]]:
        """For each face, the most particular content. A model for a whole target stands on its first face."""
        name = as_listed(track.name, {name for name, _ in self._slots})
        for face in track.target.faces:
            slots = (name, face.name), (None, face.name), (name, None), (None, None)
            if slot := next((slot for slot in slots if slot in self._slots), None):
                for loaded in self._slots[slot]:
                    if isinstance(loaded.uploaded, Insert) or slot[1] is not None or face is track.target.faces[0]:
                        yield face, loaded


def _release(layers: list[_Loaded]) -> None:
    for _, uploaded, playback in layers:
        uploaded.release()
        if playback:
            playback.close()
