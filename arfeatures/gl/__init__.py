"""OpenGL plumbing: contexts, the program builder and render targets."""
