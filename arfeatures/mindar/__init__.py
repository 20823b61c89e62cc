"""Reads and writes the .mind files of MindAR 1.2 (https://github.com/hiukim/mind-ar-js)."""

from arfeatures.mindar.reader import read, recognises
from arfeatures.mindar.writer import write

__all__ = ["read", "recognises", "write"]
