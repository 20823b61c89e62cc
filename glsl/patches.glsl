// Samples rings around the listed features of one octave. An output row is one feature, ring after ring.
// Values are contrasts against the feature's centre, squeezed into a byte.
{% from "packing.glsl" import levels, pack %}
{{ levels("gaussian", level_count) }}
uniform sampler2D list;  // a row for each feature: (x, y, level, octave), (sigma, gain)

const float RADII[] = float[]({{ radii | join(", ") }});
vec4 place, shape;
float centre;

float interpolated(vec2 position) {
    ivec2 corner = ivec2(floor(position));
    vec2 part = position - vec2(corner);
    int level = int(place.z);
    return mix(mix(gaussian_sample(level, corner), gaussian_sample(level, corner + ivec2(1, 0)), part.x),
               mix(gaussian_sample(level, corner + ivec2(0, 1)), gaussian_sample(level, corner + ivec2(1, 1)), part.x),
               part.y);
}

float ring_sample(ivec2 at) {
    float angle = radians(360.0) * float(at.x % {{ spokes }}) / float({{ spokes }});
    vec2 offset = shape.x * RADII[at.x / {{ spokes }}] * vec2(cos(angle), sin(angle));
    float contrast = shape.y * (interpolated(place.xy + offset) - centre);
    return 0.5 + 0.5 * contrast / (1.0 + abs(contrast));
}

vec4 kernel(ivec2 at) {
    place = texelFetch(list, ivec2(0, region.y + at.y), 0);
    shape = texelFetch(list, ivec2(1, region.y + at.y), 0);
    centre = interpolated(place.xy);
    return {{ pack("ring_sample", "at") }};
}
