"""Drawing: on arrays, with OpenGL, and in notebooks."""
