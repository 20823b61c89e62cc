// Resamples a region of a frame: rotation, scale, flip, grey, value range and border in one pass.
uniform sampler2D frame;
uniform mat3 to_frame;      // from output pixels to frame pixels
uniform vec2 value_range;   // what black and white become
{% if not aligned %}
uniform int taps;           // samples per output pixel along each axis, against aliasing
{% endif %}

{% if srgb %}
{% include "srgb.glsl" %}

{% endif %}
vec3 texel(ivec2 pixel) {
    ivec2 inside = clamp(pixel, ivec2(0), textureSize(frame, 0) - 1);
{% if border == "zero" %}
    if (inside != pixel) return vec3(0.0);
{% endif %}
    return {{ "to_srgb" if srgb }}(texelFetch(frame, inside, 0).{{ channels }});
}

vec2 frame_position(vec2 pixel) {
    vec3 position = to_frame * vec3(pixel, 1.0);
    return position.xy / position.z;
}

// Interpolates by hand: a host's texture keeps its own filter and wrap settings.
vec3 interpolated(vec2 position) {
    ivec2 corner = ivec2(floor(position));
    vec2 part = position - vec2(corner);
    return mix(mix(texel(corner), texel(corner + ivec2(1, 0)), part.x),
               mix(texel(corner + ivec2(0, 1)), texel(corner + ivec2(1, 1)), part.x), part.y);
}

vec3 colour(ivec2 pixel) {
{% if aligned %}
    vec3 mean = texel(ivec2(round(frame_position(vec2(pixel)))));
{% else %}
    vec3 mean = vec3(0.0);
    for (int tap = 0; tap < taps * taps; tap++) {
        vec2 offset = (vec2(tap % taps, tap / taps) + 0.5) / float(taps) - 0.5;
        mean += interpolated(frame_position(vec2(pixel) + offset)) / float(taps * taps);
    }
{% endif %}
    return value_range.x + (value_range.y - value_range.x) * mean;
}

float grey(ivec2 pixel) {
    return {{ "colour(pixel).r" if channels == "rrr" else "dot(colour(pixel), vec3(0.299, 0.587, 0.114))" }};
}

void kernel(ivec2 at) {
{% if output == "packed" %}
    ivec2 first = ivec2(4, 1) * (region.xy + at);
    EMIT(0, vec4(grey(first), grey(first + ivec2(1, 0)), grey(first + ivec2(2, 0)), grey(first + ivec2(3, 0))));
{% elif output == "grey" %}
    EMIT(0, vec4(grey(at)));
{% else %}
    EMIT(0, vec4(colour(at), value_range.y));
{% endif %}
}
