#version 330 core
// Stretches a picture over the viewport. It uses no sampler state, so a host's texture may have any.
uniform sampler2D picture;
uniform vec4 viewport;
uniform bool flip, swap, grey, srgb;
out vec4 result;

{% include "srgb.glsl" %}


void main() {
    vec2 at = (gl_FragCoord.xy - viewport.xy) / viewport.zw;
    vec3 colour = texelFetch(picture, ivec2(vec2(at.x, flip ? 1.0 - at.y : at.y) * vec2(textureSize(picture, 0))), 0).rgb;
    if (srgb) colour = to_srgb(colour);
    result = vec4(grey ? colour.rrr : swap ? colour.bgr : colour, 1.0);
}
