#version 330 core
// Shades a model, and fades it out behind the occlusion mask.
uniform sampler2D picture;  // BGRA in sRGB, premultiplied
uniform bvec2 mirrored;     // whether the picture repeats as its mirror image, in x and y
uniform float cutoff;       // opacity below which nothing is drawn
uniform bool blended, lit, double_sided;
in vec3 facing;
in vec2 spot;
in vec4 tint;  // linear
out vec4 result;

const vec3 TO_LIGHT = vec3(-0.45, -0.6, -0.66);  // above and to the left of the camera
const float AMBIENT = 0.45;

{% include "srgb.glsl" %}

{% include "visibility.glsl" %}


void main() {
    vec4 painted = texture(picture, mix(spot, 1.0 - abs(mod(spot, 2.0) - 1.0), vec2(mirrored))).bgra;
    bool front = is_front();
    float light = AMBIENT + (1.0 - AMBIENT) * max(dot(normalize(front ? facing : -facing), TO_LIGHT), 0.0);
    float opacity = painted.a * tint.a, shown = uncovered();
    if (opacity < cutoff || shown == 0.0 || !(front || double_sided)) discard;
    vec3 colour = painted.rgb / max(painted.a, 1e-6);
    if (tint.rgb != vec3(1.0)) colour = to_srgb(tint.rgb * to_linear(colour));
    result = vec4(lit ? light * colour : colour, blended ? opacity * shown : shown);
}
