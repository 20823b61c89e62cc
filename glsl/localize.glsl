// Gathers the 3x3 neighbourhood of every listed extremum, in its own layer and the two beside it.
// An output row is one extremum: 27 values by layer, row and column, less the centre's, which suits half floats.
{% from "packing.glsl" import levels, pack %}
{% for octave in range(octave_count) %}
{{ levels("dog" ~ octave, layer_count) }}
{% endfor %}
uniform sampler2D list;  // a row for each extremum: x, y, layer, octave

float dog(int octave, int layer, ivec2 pixel) {
{% for octave in range(octave_count) %}
    if (octave == {{ octave }}) return dog{{ octave }}_sample(layer, pixel);
{% endfor %}
    return 0.0;
}

ivec4 extremum;

float neighbour(ivec2 at) {
    ivec3 offset = ivec3(at.x % 3, at.x / 3 % 3, min(at.x / 9, 2)) - 1;
    return dog(extremum.w, extremum.z + offset.z, extremum.xy + offset.xy);
}

vec4 kernel(ivec2 at) {
    extremum = ivec4(texelFetch(list, ivec2(0, at.y), 0));
    return {{ pack("neighbour", "at") }} - dog(extremum.w, extremum.z, extremum.xy);
}
