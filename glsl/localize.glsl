// Gathers the 3x3 neighbourhood of every listed extremum of some octaves, in its own layer and the two beside it.
// An output row is one extremum, in half floats. It has 27 values by layer, row and column, less the centre's; the
// centre's; x and y, each modulo 1024; their quotients, as x + 16 y; and layer + 4 octave.
{% include "packing.glsl" %}

uniform usampler2D pairs[{{ PAIRS * octaves | length }}];
uniform sampler2D list;  // x, y, layer, octave

uint sample_at(ivec2 pixel, int pair, int octave) {
{% for octave in octaves %}
    {% set first = PAIRS * loop.index0 %}
    {% for pair in range(PAIRS) %}
    if (octave == {{ octave }} && pair == {{ pair }}) return sample_of(pairs[{{ first + pair }}], pixel);
    {% endfor %}
{% endfor %}
    return 0u;
}

float gaussian(ivec2 pixel, int level, int octave) {
    return level_of(uvec4(sample_at(pixel, (level + 1) / 2, octave)), level).x / UNIT;
}

void kernel(ivec2 at) {
    ivec4 extremum = ivec4(texelFetch(list, ivec2(at.y % {{ CELL_TABLE_WIDTH }}, at.y / {{ CELL_TABLE_WIDTH }}), 0));
    if (extremum.w < {{ octaves[0] }} || extremum.w > {{ octaves[-1] }}) SKIP;
    vec4 values = vec4(0.0);
    float centre = 0.0;
    for (int i = 0; i < 5; i++) {
        int k = i < 4 ? 4 * at.x + i : 13;
        ivec3 place = extremum.xyz + ivec3(k % 3, k / 3 % 3, k / 9) - 1;
        centre = gaussian(place.xy, place.z, extremum.w) - gaussian(place.xy, place.z + 1, extremum.w);
        values += centre * vec4(equal(ivec4(i), ivec4(0, 1, 2, 3)));
    }
    values -= centre;
    if (at.x == 6) values.w = centre;
    if (at.x == 7) values = vec4(extremum.xy & 1023, (extremum.x >> 10) + 16 * (extremum.y >> 10), extremum.z + 4 * extremum.w);
    EMIT(0, values);
}
