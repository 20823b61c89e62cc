// Whether a fragment of content is to be seen.
uniform sampler2D occlusion;
uniform bool flip_occlusion;
uniform vec2 size;
uniform float handedness;  // -1 in a mirrored frame

float uncovered() {
    vec2 at = gl_FragCoord.xy / size;
    ivec2 texel = ivec2(vec2(at.x, flip_occlusion ? 1.0 - at.y : at.y) * vec2(textureSize(occlusion, 0)));
    return 1.0 - clamp(texelFetch(occlusion, texel, 0).r, 0.0, 1.0);
}

// Rows run down unless the host's textures are bottom up, and that turns the winding around, as a mirror does.
bool is_front() {
    return gl_FrontFacing == (handedness {{ ">" if bottom_up else "<" }} 0.0);
}
