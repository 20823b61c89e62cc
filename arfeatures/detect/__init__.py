"""Difference-of-Gaussians features: the dense passes on either backend, and everything after them."""
