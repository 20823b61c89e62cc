"""Reads and writes the .mind files of MindAR 1.2 (https://github.com/hiukim/mind-ar-js)."""

from arfeatures.io.mindar.reader import START_BYTES, read, recognises
from arfeatures.io.mindar.writer import Artwork, write

__all__ = ["START_BYTES", "Artwork", "read", "recognises", "write"]
