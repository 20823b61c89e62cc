// An octave's Gaussians, or their differences, side by side in one texture. Detection itself needs neither.
{% include "packing.glsl" %}

uniform usampler2D pairs[{{ PAIRS }}];

{% macro level(n) %}level_of(texelFetch(pairs[{{ (n + 1) // 2 }}], own, 0), {{ n }}){% endmacro %}
void kernel(ivec2 at) {
    int quads = textureSize(pairs[0], 0).x;
    ivec2 own = ivec2(at.x % quads, at.y);
    vec4 value = vec4(0.0);
{% for n in range(LAYERS if differences else LEVELS) %}
    if (at.x / quads == {{ n }}) value = {{ level(n) }}{{ " - " ~ level(n + 1) if differences }};
{% endfor %}
    EMIT(0, value / UNIT);
}
