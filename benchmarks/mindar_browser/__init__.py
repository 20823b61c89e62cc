"""The real MindAR, in headless Chromium. Needs `chromium` and `node` on the PATH, and in this folder:
npm install --ignore-scripts --no-package-lock
"""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import arfeatures as ar

HERE = Path(__file__).parent
FOV = 45  # degrees; MindAR assumes no other


def available() -> bool:
    return bool(shutil.which("chromium") and shutil.which("node") and (HERE / "node_modules").exists())


def run(targets: ar.TargetSet | np.ndarray, frames: Sequence[np.ndarray] = (), follow: bool = False) -> dict[str, Any]:
    """MindAR's results with our export of `targets`, or with its own compilation of a picture.

    "frames" has, for each frame, None or the target's index and its homography.
    """
    with tempfile.TemporaryDirectory() as folder:
        job: dict[str, Any] = {"frames": [f"{n}.png" for n in range(len(frames))], "follow": follow}
        if isinstance(targets, ar.TargetSet):
            targets.export_mind(Path(folder, job.setdefault("mind", "targets.mind")))
        else:
            cv2.imwrite(f"{folder}/{job.setdefault('picture', 'picture.png')}", targets)
        for name, frame in zip(job["frames"], frames, strict=True):
            cv2.imwrite(f"{folder}/{name}", frame)
        Path(folder, "job.json").write_text(json.dumps(job))
        result = json.loads(
            subprocess.check_output(["node", HERE / "drive.cjs", str(shutil.which("chromium")), folder], timeout=900)
        )
    for n, held in enumerate(result["frames"]):
        if held:
            camera = ar.Camera.from_fov(FOV, ar.images.size_of(frames[n]))
            plane = np.delete(held["modelViewTransform"], 2, axis=1) @ ar.geometry.translation(0.5, 0.5)
            result["frames"][n] = held["targetIndex"], camera.matrix @ plane
    return result
