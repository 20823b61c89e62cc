// All of an octave's differences of Gaussians. Bright blobs are positive.
{% from "packing.glsl" import levels %}
{{ levels("gaussian", level_count) }}
vec4 kernel(ivec2 at) {
    // Levels lie side by side, so the next one is a level's width further on.
    return texelFetch(gaussian, at, 0) - texelFetch(gaussian, at + ivec2(gaussian_quads().x, 0), 0);
}
