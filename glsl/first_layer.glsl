// A network's first layer, on rings that it standardizes and may turn upright. An output row is one feature.
{% include "dense.glsl" %}

{% if upright %}
{% include "direction.glsl" %}

{% endif %}
// A scale and a shift.
vec2 standardizing(int feature) {
    vec2 sums = vec2(0.0);
    for (int k = 0; k < {{ PATCH_SAMPLES // 4 }}; k++) {
        vec4 values = 255.0 * given(k, feature);
        sums += vec2(dot(values, vec4(1.0)), dot(values, values)) / {{ PATCH_SAMPLES }}.0;
    }
    return vec2(255.0, -sums.x) * inversesqrt(sums.y - sums.x * sums.x + 1.0);
}

// Whole spokes of the turn shift the weights instead of the samples, so that these are read as quads.
void kernel(ivec2 at) {
    const int QUADS = {{ SPOKES // 4 }};
    float turn = {{ "direction(at.y)" if upright else "0.0" }};
    vec2 scaling = standardizing(at.y);
    vec4 sum = weights(at.x, {{ PATCH_SAMPLES }});
    for (int ring = 0; ring < {{ RING_RADII | length }}; ring++) {
        for (int k = 0; k < QUADS; k++) {
            vec4 values = given(ring * QUADS + k, at.y), next = given(ring * QUADS + (k + 1) % QUADS, at.y);
            values = scaling.x * mix(values, vec4(values.yzw, next.x), fract(turn)) + scaling.y;
            ivec4 spokes = (4 * k + ivec4(0, 1, 2, 3) + {{ SPOKES }} - int(turn)) % {{ SPOKES }};
            sum += product(at.x, ring * {{ SPOKES }} + spokes, values);
        }
    }
    EMIT(0, max(sum, 0.0));
}
