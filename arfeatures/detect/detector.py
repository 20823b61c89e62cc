"""The feature detector."""

import threading
import warnings
from collections.abc import Callable, Iterable, Sequence

import cv2
import moderngl
import numpy as np

from arfeatures import images
from arfeatures.closing import Closing
from arfeatures.detect import layout, selfcheck, stages
from arfeatures.detect.backend import RESPONSE, Backend, BackendName, Frame, X, choose
from arfeatures.detect.cpu_backend import CpuBackend
from arfeatures.detect.describe import DESCRIPTOR_LENGTH
from arfeatures.detect.features import Features, Inspection
from arfeatures.detect.gl_backend import GlBackend
from arfeatures.detect.gl_pyramid import localization_source
from arfeatures.detect.region import Border, Outlined, Sampling, mirroring, placement
from arfeatures.detect.stages import Stages
from arfeatures.errors import ArFeaturesError, BackendError
from arfeatures.gl.programs import Form
from arfeatures.images import Color, PixelBox, Size
from arfeatures.io import pictures
from arfeatures.io.pictures import ImageLike
from arfeatures.luma import grey_of

MAX_FEATURES = 16_384  # a row each, in one texture
type FrameLike = ImageLike | moderngl.Texture


class Detector(Closing):
    """Finds and describes blobs in images.

    Parameters
    ----------
    backend
        "gl", "cpu", or "auto" for a hardware GPU that passes a check and is faster than the CPU.
    max_features
        Of one image, up to 16,384.
    ctx
        A host's moderngl context to run in. Images may then be its textures.
    color
        The channel order of arrays: "bgr" or "rgb".
    bottom_up
        Whether a texture's first row is the picture's last.
    shaders
        Forces "fragment" or "compute" programs, and all that a hardware GPU would run.
    """

    def __init__(
        self,
        backend: BackendName = "auto",
        max_features: int = 1000,
        *,
        ctx: moderngl.Context | None = None,
        color: Color = "bgr",
        bottom_up: bool = False,
        shaders: Form | None = None,
    ) -> None:
        if not isinstance(max_features, int | np.integer) or not 1 <= max_features <= MAX_FEATURES:
            raise ArFeaturesError(f"max_features must be a whole number from 1 to {MAX_FEATURES}, not {max_features!r}")
        if shaders not in (None, "fragment", "compute"):
            raise ArFeaturesError(f"shaders must be 'fragment' or 'compute', not {shaders!r}")
        self.max_features, self.ctx, self.color, self.bottom_up = int(max_features), ctx, color, bottom_up
        self._passes = _open_backend(backend, self.max_features, ctx, shaders)
        self.backend = "gl" if isinstance(self._passes, GlBackend) else "cpu"
        self._spare = CpuBackend() if backend == "auto" and ctx is None else None  # for frames too large for the GPU
        self._lock = threading.RLock()  # one pyramid serves every call
        self._close_with(self._passes.close, when_collected=ctx is None)

    def close(self) -> None:
        """Free its memory and its OpenGL objects."""
        with self._lock:
            super().close()

    def detect(self, image: FrameLike, mask: np.ndarray | None = None, count: int | None = None) -> Features:
        """An image's features.

        Parameters
        ----------
        image
            Any image, or a texture.
        mask
            An array of the image's (height, width). Features lie only where it is not zero.
        count
            Asks for fewer than `max_features`.
        """
        return self.run_stages(self._grey_frame(image), Stages.features, mask, count)

    def detectAndCompute(
        self, image: FrameLike, mask: np.ndarray | None = None
    ) -> tuple[tuple[cv2.KeyPoint, ...], np.ndarray | None]:
        """As OpenCV's detectors: keypoints, and descriptors (n, 32) or None.

        Parameters
        ----------
        image, mask
            As for `detect`.
        """
        features = self.detect(image, mask)
        return features.keypoints(), features.descriptors if len(features) else None

    def compute(
        self, image: FrameLike, keypoints: Iterable[cv2.KeyPoint]
    ) -> tuple[tuple[cv2.KeyPoint, ...], np.ndarray | None]:
        """As OpenCV's extractors: the keypoints in their order, with our own angles, and descriptors (n, 32) or None.

        Parameters
        ----------
        image
            Any image, or a texture.
        keypoints
            Of any detector. Their `pt` and `size` count, in pixels.
        """
        given = list(keypoints)
        table = np.array([(*each.pt, each.size / 2) for each in given]).reshape(-1, 3)
        if not (np.isfinite(table).all() and (table[:, 2] > 0).all()):
            raise ArFeaturesError("a keypoint needs a finite position, and a size above 0")

        def finish(found: Stages) -> tuple[np.ndarray, np.ndarray]:
            points, order = stages.placed(found, table[:, :2], table[:, 2])
            parts = [
                points.features(slice(at, at + self.max_features)) for at in range(0, len(order), self.max_features)
            ]
            rows = np.concatenate([np.column_stack([each.angle, each.descriptors]) for each in parts])[order.argsort()]
            return rows[:, 0], np.ascontiguousarray(rows[:, 1:], np.float32)

        if not given:
            return (), None
        angles, descriptors = self.run_stages(self._grey_frame(image), finish)
        turned = (
            cv2.KeyPoint(k.pt[0], k.pt[1], k.size, a, k.response, k.octave, k.class_id)
            for k, a in zip(given, angles.tolist(), strict=True)
        )
        return tuple(turned), descriptors

    def descriptorSize(self) -> int:
        """The number of float32 values in a descriptor."""
        return DESCRIPTOR_LENGTH

    def defaultNorm(self) -> int:
        """What `cv2.BFMatcher` should compare descriptors with."""
        return cv2.NORM_L2

    def inspect(self, image: FrameLike, mask: np.ndarray | None = None) -> Inspection:
        """Detect, and give every stage as arrays. This reads the whole pyramid back.

        Parameters
        ----------
        image, mask
            As for `detect`.
        """
        return self.run_stages(self._grey_frame(image), _inspection, mask)

    def ingest(
        self,
        image: FrameLike,
        region: Outlined | None = None,
        size: Size | None = None,
        *,
        grey: bool = True,
        flip_x: bool = False,
        flip_y: bool = False,
        value_range: tuple[float, float] | None = None,
        border: Border = "replicate",
        as_texture: bool = False,
    ) -> np.ndarray | moderngl.Texture:
        """Resample part of an image, as an array (height, width) or (height, width, 3).

        Parameters
        ----------
        image
            Any image, or a texture.
        region
            A `Region`, or a `Track` for its picture seen head-on. By default, all of the image.
        size
            The result's (width, height). By default, the region's own.
        grey, flip_x, flip_y
            Whether to drop the colour, and to mirror left to right or top to bottom.
        value_range
            What black and white become, as float32. Without it, the result is bytes.
        border
            What lies outside the image: "replicate" or "zero".
        as_texture
            Gives a texture of `ctx`, which is yours to release.
        """
        frame = self.read(image)
        size, to_frame = placement(region, size, size_of(frame))
        to_frame = self._to_rows(frame) @ to_frame @ mirroring(size, flip_x, flip_y)
        sampling = Sampling(size, to_frame, grey, value_range, border)
        with self._lock:
            if as_texture:
                return self._hosted("as_texture").ingest_to_texture(frame, sampling)
            pixels = self._passes.ingest(frame, sampling)
        return pixels if grey or self.color == "bgr" else np.ascontiguousarray(pixels[..., ::-1])

    def pyramid_textures(self) -> list[tuple[moderngl.Texture, moderngl.Texture]]:
        """Each octave's Gaussian and DoG texture from the last detection. They stay the detector's."""
        with self._lock:
            return self._hosted("pyramid_textures").pyramid_textures()

    def read(self, image: FrameLike) -> Frame:
        """The image as the passes take it: a texture of the host's context, or an 8-bit array."""
        self._check_open()
        if not isinstance(image, moderngl.Texture):
            return pictures.load(image, self.color, to_srgb=False)
        if image.ctx is not self.ctx:
            raise ArFeaturesError("a texture can only be read in its own context: pass that context as ctx=")
        if image.samples or image.depth or image.dtype[0] in "iu":
            raise ArFeaturesError("a frame's texture must hold colours: not integers, depth or multiple samples")
        return image

    def grey_boxes(self, texture: moderngl.Texture, boxes: Sequence[PixelBox]) -> list[np.ndarray]:
        """Parts of a texture, which lie inside it and are not empty."""
        with self._lock:
            return self._hosted("a texture").grey_boxes(texture, Sampling(texture.size, self._to_rows(texture)), boxes)

    def run_stages[T](
        self, frame: Frame, finish: Callable[[Stages], T], mask: np.ndarray | None = None, count: int | None = None
    ) -> T:
        """Everything ahead of description, on a grey array or a texture; then `finish`, while the pyramid lasts."""
        size = size_of(frame)
        if mask is not None and np.shape(mask) != size[::-1]:
            raise ArFeaturesError(f"the mask's shape is {np.shape(mask)}, and the image's is {size[::-1]}")
        if count is not None and not (isinstance(count, int | np.integer) and 1 <= count <= self.max_features):
            raise ArFeaturesError(f"count must be a whole number from 1 to {self.max_features}, not {count!r}")
        octaves = layout.plan(size, count := int(count or self.max_features))
        sampling = Sampling(size, self._to_rows(frame))
        with self._lock:
            self._check_open()
            passes = self._passes
            if self._spare and isinstance(passes, GlBackend) and max(size) > passes.max_side:
                passes = self._spare
            mask = None if mask is None else np.asarray(mask)
            return passes.run(lambda: finish(stages.run(passes, frame, sampling, octaves, count, mask)))

    def _grey_frame(self, image: FrameLike) -> Frame:
        frame = self.read(image)
        return grey_of(frame) if isinstance(frame, np.ndarray) else frame

    def _to_rows(self, frame: Frame) -> np.ndarray:
        return mirroring(size_of(frame), False, self.bottom_up and isinstance(frame, moderngl.Texture))

    def _hosted(self, wanted: str) -> GlBackend:
        self._check_open()
        if self.ctx is None or not isinstance(self._passes, GlBackend):
            raise ArFeaturesError(f"{wanted} needs a detector that runs in your context: pass it as ctx=")
        return self._passes


def _open_backend(name: BackendName, capacity: int, ctx: moderngl.Context | None, form: Form | None) -> Backend:
    """OpenGL only if its driver passes the self-check. "auto" takes the CPU if it fails, or if that is faster."""
    if choose(name, ctx) == "cpu":
        return CpuBackend()
    may_fall_back = name == "auto" and ctx is None
    try:
        passes = GlBackend(capacity, ctx, form)
        fault, slower = selfcheck.outcome_of(passes, recall=may_fall_back)
        if fault:
            passes.close()
            raise BackendError(f"this driver ({passes.driver}) failed its check: {fault}")
    except BackendError as error:
        if not may_fall_back:
            raise
        warnings.warn(
            f"using the CPU, because {error}. `arfeatures info` checks it again", RuntimeWarning, stacklevel=3
        )
        return CpuBackend()
    if slower and may_fall_back:
        passes.close()
        return CpuBackend()
    return passes


def size_of(frame: Frame) -> Size:
    return images.size_of(frame) if isinstance(frame, np.ndarray) else frame.size


def _inspection(found: Stages) -> Inspection:
    gaussians, differences = found.passes.pyramid()
    table = found.extrema.table
    return Inspection(
        gaussians,
        differences,
        table[:, X:].astype(int),
        (table[:, :RESPONSE] + table[:, RESPONSE, None]).reshape(-1, 3, 3, 3),
        found.offsets,
        found.rings().reshape(-1, len(layout.RING_RADII), layout.SPOKES),
        found.features(),
        localization_source(len(gaussians)),
    )
