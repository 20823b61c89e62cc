// An octave's Gaussians, or their differences, side by side in one texture. Detection itself needs neither.
uniform sampler2D levels[{{ LEVELS }}];

void kernel(ivec2 at) {
    int quads = textureSize(levels[0], 0).x;
    ivec2 own = ivec2(at.x % quads, at.y);
    vec4 value = vec4(0.0);
{% for n in range(LAYERS if differences else LEVELS) %}
    if (at.x / quads == {{ n }}) value = texelFetch(levels[{{ n }}], own, 0){{ " - texelFetch(levels[%d], own, 0)" % (n + 1) if differences }};
{% endfor %}
    EMIT(0, value);
}
