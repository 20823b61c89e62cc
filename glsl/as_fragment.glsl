#version 330 core
// Runs a kernel as a fragment shader.
uniform ivec4 region;  // the part of the outputs to write: left, top, width, height
layout(location = 0) out {{ "u" if integers }}vec4 results[{{ outputs }}];
#define EMIT(index, value) results[index] = value
#define SKIP discard

{% include kernel ~ ".glsl" %}


void main() {
    ivec2 at = ivec2(gl_FragCoord.xy) - region.xy;
{% if in_parts %}
    vec4 whole = vec4(0.0);
    for (int n = 0; n < part_count(); n++) whole = merged(whole, part(at, n));
    kernel(at, whole);
{% else %}
    kernel(at);
{% endif %}
}
