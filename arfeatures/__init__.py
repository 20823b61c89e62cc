"""Find and track printed pictures for augmented reality."""

from arfeatures.detect.detector import Detector
from arfeatures.detect.features import Features, Inspection
from arfeatures.detect.region import Region
from arfeatures.errors import ArFeaturesError, BackendError
from arfeatures.match.suppress import suppress
from arfeatures.targets.compile import CompileError, LookalikeWarning, compile_targets
from arfeatures.targets.quality import Quality
from arfeatures.targets.target import Target, TargetSet
from arfeatures.track.camera import Camera
from arfeatures.track.pose import Pose
from arfeatures.track.track import Track
from arfeatures.track.tracker import Tracker

__version__ = "0.1.0"
