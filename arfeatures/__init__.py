"""Find and track printed pictures for augmented reality."""

from arfeatures.catalogue.compile import CompileError, LookalikeWarning, assess, compile_targets
from arfeatures.catalogue.loading import load_targets
from arfeatures.catalogue.quality import Quality
from arfeatures.catalogue.shapes import Box, Cone, Cylinder, Group
from arfeatures.catalogue.target import Target
from arfeatures.catalogue.target_set import TargetSet
from arfeatures.detect.detector import Detector
from arfeatures.detect.features import Features, Inspection
from arfeatures.detect.rectify import rectify
from arfeatures.detect.region import Region
from arfeatures.errors import ArFeaturesError, BackendError, InputWarning
from arfeatures.geometry.camera import Camera
from arfeatures.geometry.pose import Pose
from arfeatures.geometry.suppress import suppress
from arfeatures.io.frames import read_frames, read_timed_frames
from arfeatures.io.recording import VideoWriter
from arfeatures.render.compositor import Compositor
from arfeatures.render.content import Model
from arfeatures.render.draw import draw, draw_axes, draw_cube, draw_name, draw_outline
from arfeatures.render.layers import Layer
from arfeatures.render.notebook import webcam
from arfeatures.render.occlusion import occlusion_mask
from arfeatures.track.both_ways import track_both_ways
from arfeatures.track.calibration import calibrate
from arfeatures.track.explanation import Explanation, Finding
from arfeatures.track.grouping import learn_group
from arfeatures.track.osc import OscSender
from arfeatures.track.track import Track
from arfeatures.track.tracker import Tracker

__version__ = "0.1.0"

__all__ = [
    "ArFeaturesError",
    "BackendError",
    "Box",
    "Camera",
    "CompileError",
    "Compositor",
    "Cone",
    "Cylinder",
    "Detector",
    "Explanation",
    "Features",
    "Finding",
    "Group",
    "InputWarning",
    "Inspection",
    "Layer",
    "LookalikeWarning",
    "Model",
    "OscSender",
    "Pose",
    "Quality",
    "Region",
    "Target",
    "TargetSet",
    "Track",
    "Tracker",
    "VideoWriter",
    "assess",
    "calibrate",
    "compile_targets",
    "draw",
    "draw_axes",
    "draw_cube",
    "draw_name",
    "draw_outline",
    "learn_group",
    "load_targets",
    "occlusion_mask",
    "read_frames",
    "read_timed_frames",
    "rectify",
    "suppress",
    "track_both_ways",
    "webcam",
]
