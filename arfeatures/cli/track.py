"""The `track` command."""

import contextlib
import itertools
import re
from pathlib import Path

import click
import numpy as np

from arfeatures import images
from arfeatures.catalogue.compile import CompileError, compile_targets
from arfeatures.catalogue.target_set import TargetSet
from arfeatures.cli import options
from arfeatures.cli.options import PATH
from arfeatures.cli.outputs import open_output, osc_output
from arfeatures.cli.playing import Painter, output_option, play
from arfeatures.detect.backend import BackendName
from arfeatures.detect.rectify import rectify
from arfeatures.errors import ArFeaturesError
from arfeatures.geometry.camera import Camera
from arfeatures.io import calibration as calibrations
from arfeatures.io.capture import is_address
from arfeatures.io.files import named_errors
from arfeatures.io.frames import is_video, open_source, read_timed_frames
from arfeatures.io.recording import QUALITY
from arfeatures.progress import progress_bar
from arfeatures.render.compositor import Compositor
from arfeatures.render.draw import draw
from arfeatures.render.layers import FITS, Fit, Layer
from arfeatures.track.both_ways import track_both_ways
from arfeatures.track.tracker import Tracker


@click.command()
@click.argument("targets", type=PATH)
@click.argument("source", required=False)
@output_option
@click.option("--quality", type=click.IntRange(0, 100), default=QUALITY, show_default=True, help="Of a video.")
@click.option("--osc", metavar="HOST:PORT", help="Send poses as OSC. No window opens.")
@click.option(
    "--overlay", "overlays", type=PATH, multiple=True, help="A picture, video or model to put on the targets."
)
@click.option("--fit", type=click.Choice(FITS), default=FITS[0], show_default=True, help="Of each overlay.")
@click.option("--occlusion", is_flag=True, help="Keep whatever covers a target in front of the overlay.")
@click.option("--both-ways", is_flag=True, help="Also follow each target back from its first sighting.")
@click.option("--region", metavar="'X,Y X,Y X,Y X,Y'", help="The target is this part of TARGETS, a video or a photo.")
@click.option("--at", "moment", default=0.0, metavar="SECONDS", help="The time of the frame that --region is in.")
@click.option("--calibration", type=PATH, help="A calibration file of OpenCV, ROS or your own script.")
@click.option("--fov", type=float, help="Vertical field of view, in degrees.  [default: estimated]")
@click.option("--size", metavar="WIDTHxHEIGHT", help="To ask a camera for.  [default: the calibration's]")
@click.option("--fps", type=float, help="To ask a camera for.  [default: the calibration's]")
@options.mirrored
@options.width
@options.backend
def track(
    *,
    targets: Path,
    source: str | None,
    output: Path | None,
    quality: int,
    osc: str | None,
    overlays: tuple[Path, ...],
    fit: Fit,
    occlusion: bool,
    both_ways: bool,
    region: str | None,
    moment: float,
    calibration: Path | None,
    fov: float | None,
    size: str | None,
    fps: float | None,
    mirrored: bool,
    widths: tuple[str, ...],
    backend: BackendName,
) -> None:
    """Follow TARGETS (a picture, folder or target file) in SOURCE (a video, camera index, stream, folder or still)."""
    if not (source or region):
        raise click.UsageError("Missing argument 'SOURCE'.")
    source = source or str(targets)
    origin = int(source) if source.isdecimal() and not Path(source).exists() else source
    if calibration and fov is not None:
        raise ArFeaturesError("give --calibration or --fov, not both")
    if occlusion and not overlays:
        raise ArFeaturesError("--occlusion needs an --overlay to hide")
    if both_ways and (isinstance(origin, int) or is_address(origin)):
        raise ArFeaturesError("--both-ways needs a file, not a camera or a stream")
    if output:
        options.protect(output, [targets, Path(source), *overlays, calibration])
    with contextlib.ExitStack() as stack:
        frames, count = open_source(
            origin, True, *_camera_mode(size, fps, calibration if isinstance(origin, int) else None)
        )
        stack.callback(frames.close)
        if (first := next(frames, None)) is None:
            raise ArFeaturesError(f"{source}: the video has no frames")
        camera = Camera.load(calibration, images.size_of(first[0])) if calibration else None
        camera = camera if fov is None else Camera.from_fov(fov, images.size_of(first[0]))
        if region:
            wanted = _from_region(targets, region, moment, camera if source == str(targets) else None, widths, backend)
        else:
            wanted = options.open_targets(targets, backend, widths)
        tracker = stack.enter_context(Tracker(wanted, camera, backend, mirrored=mirrored))
        paint = _painter(stack, [Layer(overlay, fit=fit) for overlay in overlays], occlusion)
        video = {"quality": quality, "sound": source if is_video(origin) else None}
        outputs: list[contextlib.AbstractContextManager] = [osc_output(osc)] if osc else []
        outputs += [open_output(output, count, **video)] if output or not osc else []
        known = track_both_ways(tracker, progress_bar(read_timed_frames(source), count, "frame")) if both_ways else None
        play(tracker, itertools.chain([first], frames), count, output, outputs, paint, known)


def _camera_mode(size: str | None, fps: float | None, path: Path | None) -> tuple[images.Size | None, float | None]:
    if size and not re.fullmatch(r"\d+x\d+", size):
        raise ArFeaturesError(f"--size takes WIDTHxHEIGHT, such as 1280x720, not {size!r}")
    asked = (int(size.split("x")[0]), int(size.split("x")[1])) if size else None
    if path is None:
        return asked, fps
    with named_errors(path):
        stated = calibrations.read(path)
    size_stated = stated.size and (int(stated.size[0]), int(stated.size[1]))
    return asked or size_stated, stated.fps if fps is None else fps


def _from_region(
    path: Path, region: str, moment: float, camera: Camera | None, widths: tuple[str, ...], backend: BackendName
) -> TargetSet:
    try:
        corners = np.array(region.replace(",", " ").split(), float).reshape(4, 2)
    except ValueError:
        raise ArFeaturesError(
            f"--region takes four corners, such as '10,20 90,22 88,70 12,68', not {region!r}"
        ) from None
    with contextlib.closing(read_timed_frames(path)) as frames:
        if (frame := next((frame for frame, time in frames if time >= moment - 1e-3), None)) is None:
            raise ArFeaturesError(f"{path} ends before {moment:g} s")
    try:
        return compile_targets(
            {"region": rectify(frame, corners, camera)}, options.parse_widths(widths, ["region"]), backend
        )
    except CompileError as error:
        raise ArFeaturesError("; ".join(error.failures.values())) from error


def _painter(stack: contextlib.ExitStack, layers: list[Layer], occlusion: bool) -> Painter:
    if not layers:
        return lambda frame, tracks, _: draw(frame, tracks)
    compositor = stack.enter_context(Compositor())
    compositor.place(layers)
    return lambda frame, tracks, time: compositor.render(frame, tracks, "auto" if occlusion else None, time)
