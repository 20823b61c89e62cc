// Samples rings around the listed features of some octaves. An output row is one feature, ring after ring.
// Values are contrasts against the feature's centre, squeezed into a byte.
{% include "packing.glsl" %}

uniform usampler2D pairs[{{ octave_count }}];  // the two inner levels of each
uniform sampler2D list;  // a row for each feature: (x, y, level, octave), (sigma, gain)

const float RADII[] = float[]({{ RING_RADII | join(", ") }});
vec4 place, shape;

uint sample_at(ivec2 pixel) {
{% for n in range(1, octave_count) %}
    if (int(place.w) == {{ n }}) return sample_of(pairs[{{ n }}], pixel);
{% endfor %}
    return sample_of(pairs[0], pixel);
}

float interpolated(vec2 position) {
    ivec2 corner = ivec2(floor(position)), right = ivec2(1, 0), down = ivec2(0, 1);
    uvec4 square = uvec4(sample_at(corner), sample_at(corner + right), sample_at(corner + down), sample_at(corner + 1));
    vec4 values = level_of(square, int(place.z)) / UNIT;
    vec2 part = position - vec2(corner), column = mix(values.xz, values.yw, part.x);
    return mix(column.x, column.y, part.y);
}

void kernel(ivec2 at) {
    place = texelFetch(list, ivec2(0, region.y + at.y), 0);
    shape = texelFetch(list, ivec2(1, region.y + at.y), 0);
    vec4 values = vec4(0.0);
    for (int i = 0; i < 5; i++) {  // the last is the centre
        int k = 4 * at.x + min(i, 3);
        float angle = radians(360.0) * float(k % {{ SPOKES }}) / {{ SPOKES }}.0, radius = i < 4 ? RADII[k / {{ SPOKES }}] : 0.0;
        float value = interpolated(place.xy + shape.x * radius * vec2(cos(angle), sin(angle)));
        values += value * (vec4(equal(ivec4(i), ivec4(0, 1, 2, 3))) - float(i == 4));
    }
    values *= shape.y;
    EMIT(0, 0.5 + 0.5 * values / (1.0 + abs(values)));
}
