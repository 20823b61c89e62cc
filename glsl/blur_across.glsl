// The horizontal half of every level's blur.
{% include "packing.glsl" %}

uniform usampler2D half_blurred[{{ outputs }}];
uniform int width;  // samples

{# The quad `shift` samples to the right of the one at `middle`. #}
{% macro shifted(middle, shift) -%}
vec4({% for i in range(shift, shift + 4) %}row[{{ middle + i // 4 }}].{{ "xyzw"[i % 4] }}{{ ", " if not loop.last }}{% endfor %})
{%- endmacro %}
void kernel(ivec2 at) {
{% for pair in range(outputs) %}
    {% set reach = (blurs[2 * pair] | length + 2) // 4 %}
    {
        uvec4 texels[{{ 2 * reach + 1 }}];
        vec4 row[{{ 2 * reach + 1 }}], odd = vec4(0.0), even;
    {% for i in range(2 * reach + 1) %}
        texels[{{ i }}] = quad_of(half_blurred[{{ pair }}], at + ivec2({{ i - reach }}, 0));
    {% endfor %}
    {% for level, sum in ((2 * pair - 1, "odd"), (2 * pair, "even")) if level >= 0 %}
        {% for i in range(2 * reach + 1) %}
        row[{{ i }}] = level_of(texels[{{ i }}], {{ level }});
        {% endfor %}
        {{ sum }} = {{ blurs[level][0] }} * row[{{ reach }}];
        {% for weight in blurs[level][1:] %}
        {{ sum }} += {{ weight }} * ({{ shifted(reach, -loop.index) }} + {{ shifted(reach, loop.index) }});
        {% endfor %}
    {% endfor %}
        EMIT({{ pair }}, paired(odd, even, width - 4 * at.x));
    }
{% endfor %}
}
