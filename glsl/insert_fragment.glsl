#version 330 core
// Draws a picture with the frame's light, blur and grain. Places run from 0 to 1 over the target's picture.
uniform sampler2D picture;  // BGRA, premultiplied
uniform sampler2D shade;    // over the target's picture
uniform vec4 whole, shown;  // left, top, right, bottom: of all of the picture, and of what is drawn
uniform vec4 bleeding;      // 1 for the sides that reach out over the print's blurred edge
uniform mat2 blur;          // its short and its long axis, a standard deviation long, in the frame's pixels
uniform mat4x3 tones;       // see appearance.py
uniform vec3 black;
uniform float grain;
uniform uint seed;
in vec2 spot;
out vec4 result;

{% include "visibility.glsl" %}

const int TAPS = 5;

// Of unit variance.
float noise() {
    uint bits = uint(gl_FragCoord.x) * 1973u + uint({{ "size.y - " if bottom_up }}gl_FragCoord.y) * 92777u + seed;
    for (int i = 0; i < 2; i++) bits = (bits ^ (bits >> 15)) * 0x2C1B3C6Du;
    return 2.45 * (float(bits >> 24) + float((bits >> 16) & 255u) - 255.0) / 256.0;
}

void main() {
    mat2 per_pixel = mat2(dFdx(spot), {{ "-" if bottom_up }}dFdy(spot)), spread = per_pixel * blur;
    vec2 pixel = sqrt(per_pixel[0] * per_pixel[0] + per_pixel[1] * per_pixel[1]);
    vec2 soft = 0.5 * pixel + 1.5 * sqrt(spread[0] * spread[0] + spread[1] * spread[1]);
    vec4 inside = vec4(spot - shown.xy, shown.zw - spot) / soft.xyxy + bleeding;
    inside = smoothstep(-1.0, 1.0, inside);
    float opacity = inside.x * inside.y * inside.z * inside.w * uncovered();
    if (opacity == 0.0 || !is_front()) discard;

    vec2 scale = 1.0 / (whole.zw - whole.xy), centre = (spot - whole.xy) * scale;
    float footprint = max(0.7, 1.2 * length(blur[0]));  // pixels; a coarser mipmap fills in between the taps
    vec4 painted = vec4(0.0);
    for (int tap = 0; tap < TAPS; tap++) {
        vec2 offset = spread * vec2(tap % 2 == 0 ? 0.8 : -1.2, (float(tap) - 0.5 * float(TAPS - 1)) * 0.7);
        painted += textureGrad(picture, centre + offset * scale, footprint * per_pixel[0] * scale, footprint * per_pixel[1] * scale);
    }
    vec3 colour = painted.rgb / max(painted.a, 1e-6);
    float grey = dot(colour, vec3(1.0 / 3.0));
    colour = textureLod(shade, spot, 0.0).r * (tones * vec4(colour, grey * grey) + black) + grain * noise();
    result = vec4(colour.bgr, opacity * painted.a / float(TAPS));
}
