// Starts an octave with every second sample of the level that has twice the first level's blur.
{% from "packing.glsl" import levels %}
{{ levels("gaussian", level_count) }}
vec4 kernel(ivec2 at) {
    return vec4(gaussian_quad({{ level }}, 2 * at).xz, gaussian_quad({{ level }}, 2 * at + ivec2(1, 0)).xz);
}
