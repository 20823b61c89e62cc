"""A notebook widget that tracks the browser's camera. Frames travel as JPEG, so the kernel may be anywhere."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import anywidget
import cv2
import numpy as np
import traitlets

from arfeatures.images import Size
from arfeatures.io import pictures
from arfeatures.track.track import Track, Tracks
from arfeatures.track.tracker import Tracker


class Webcam(anywidget.AnyWidget):
    _esm = Path(__file__).with_suffix(".js").read_text("utf-8")
    size = traitlets.List(traitlets.Int()).tag(sync=True)

    def __init__(
        self, tracker: Tracker, paint: Callable[[np.ndarray, Sequence[Track]], np.ndarray], size: Size
    ) -> None:
        super().__init__(size=list(size))
        self.tracks = Tracks()
        self._tracker, self._paint = tracker, paint
        self.on_msg(self._answer)

    def _answer(self, _widget: object, message: dict[str, Any], buffers: list[memoryview]) -> None:
        """A view sends its next frame only after this answer, so frames never queue up."""
        try:
            frame = pictures.load(buffers[0])
            self.tracks = self._tracker.process(frame, message["time"])
            self.send({"view": message["view"]}, [cv2.imencode(".jpg", self._paint(frame, self.tracks))[1].tobytes()])
        except Exception as error:  # a kernel would hide it
            self.send({"view": message["view"], "error": f"{type(error).__name__}: {error}"})
