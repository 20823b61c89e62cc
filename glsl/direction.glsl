// A feature's direction in spokes: the peak of the first network's votes.
uniform sampler2D votes;

float direction(int feature) {
    vec4 quads[{{ SPOKES // 4 }}];
    for (int quad = 0; quad < {{ SPOKES // 4 }}; quad++) quads[quad] = texelFetch(votes, ivec2(quad, feature), 0);
    vec4 best = vec4(-1e30);  // the votes before, at and after a spoke, and that spoke
{% macro vote(spoke) %}quads[{{ spoke % SPOKES // 4 }}][{{ spoke % 4 }}]{% endmacro %}
{% for spoke in range(SPOKES) %}
    if ({{ vote(spoke) }} > best.y) best = vec4({{ vote(spoke - 1) }}, {{ vote(spoke) }}, {{ vote(spoke + 1) }}, {{ spoke }});
{% endfor %}
    return mod(best.w + 0.5 * (best.x - best.z) / min(best.x + best.z - 2.0 * best.y, -1e-6), {{ SPOKES }}.0);
}
