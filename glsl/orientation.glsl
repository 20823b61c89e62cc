// Each feature's direction in spokes, from the first network; and the scale and shift that standardize its rings.
{% include "dense.glsl" %}

uniform sampler2D rings, layers[2];

vec2 standardizing(int row) {
    vec2 sums = vec2(0.0);
    for (int k = 0; k < {{ PATCH_SAMPLES // 4 }}; k++) {
        vec4 values = 255.0 * texelFetch(rings, ivec2(k, row), 0);
        sums += vec2(dot(values, vec4(1.0)), dot(values, values)) / {{ PATCH_SAMPLES }}.0;
    }
    return vec2(255.0, -sums.x) * inversesqrt(sums.y - sums.x * sums.x + 1.0);
}

void kernel(ivec2 at) {
    int row = at.y * region.z + at.x;
    vec2 scaling = standardizing(row);
    vec4 votes[{{ SPOKES // 4 }}];
    for (int quad = 0; quad < {{ SPOKES // 4 }}; quad++) votes[quad] = bias(layers[1], quad);
    for (int k = 0; k < textureSize(layers[0], 0).x; k++) {
        vec4 hidden = max(dense(layers[0], k, rings, row, scaling), 0.0);
        for (int quad = 0; quad < {{ SPOKES // 4 }}; quad++) votes[quad] += product(layers[1], quad, k, hidden);
    }
    vec4 best = vec4(-1e30);  // the votes before, at and after a spoke, and that spoke
{% macro vote(spoke) %}votes[{{ spoke % SPOKES // 4 }}][{{ spoke % 4 }}]{% endmacro %}
{% for spoke in range(SPOKES) %}
    if ({{ vote(spoke) }} > best.y) best = vec4({{ vote(spoke - 1) }}, {{ vote(spoke) }}, {{ vote(spoke + 1) }}, {{ spoke }});
{% endfor %}
    float turn = best.w + 0.5 * (best.x - best.z) / min(best.x + best.z - 2.0 * best.y, -1e-6);
    EMIT(0, vec4(mod(turn, {{ SPOKES }}.0), scaling, 0.0));
}
