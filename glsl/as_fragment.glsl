#version 330 core
// Runs a kernel as a fragment shader.
uniform ivec4 region;  // the part of the output to write: left, top, width, height
out vec4 result;

{% include kernel ~ ".glsl" %}


void main() {
    result = kernel(ivec2(gl_FragCoord.xy) - region.xy);
}
