"""The GLSL kernels and their includes, installed as `arfeatures.glsl`."""
