"""Fits the orientation and descriptor networks: `python -m training.fit`."""
