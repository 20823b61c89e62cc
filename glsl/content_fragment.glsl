#version 330 core
// Shades content, and fades it out behind the occlusion mask.
uniform sampler2D picture;  // BGRA, premultiplied
uniform sampler2D occlusion;
uniform vec2 size;
uniform bool lit, flip_occlusion;
in vec3 facing;
in vec2 spot;
in vec4 tint;
out vec4 result;

const vec3 TO_LIGHT = vec3(-0.45, -0.6, -0.66);  // above and to the left of the camera
const float AMBIENT = 0.45;

void main() {
    vec2 at = gl_FragCoord.xy / size;
    ivec2 texel = ivec2(vec2(at.x, flip_occlusion ? 1.0 - at.y : at.y) * vec2(textureSize(occlusion, 0)));
    vec4 painted = texture(picture, spot).bgra;
    float light = lit ? AMBIENT + (1.0 - AMBIENT) * max(dot(normalize(facing), TO_LIGHT), 0.0) : 1.0;
    float opacity = painted.a * tint.a * (1.0 - clamp(texelFetch(occlusion, texel, 0).r, 0.0, 1.0));
    if (opacity == 0.0) discard;
    result = vec4(light * tint.rgb * painted.rgb / painted.a, opacity);
}
