// The horizontal half of every level's blur.
{% include "packing.glsl" %}

uniform sampler2D half_blurred[{{ outputs }}];
uniform int width;  // samples

{# The quad `shift` samples to the right of the one at `middle`. #}
{% macro shifted(middle, shift) -%}
vec4({% for i in range(shift, shift + 4) %}row[{{ middle + i // 4 }}].{{ "xyzw"[i % 4] }}{{ ", " if not loop.last }}{% endfor %})
{%- endmacro %}
void kernel(ivec2 at) {
{% for weights in blurs %}
    {% set level, reach = loop.index0, (weights | length + 2) // 4 %}
    {
        vec4 row[{{ 2 * reach + 1 }}];
    {% for i in range(2 * reach + 1) %}
        row[{{ i }}] = quad_of(half_blurred[{{ level }}], at + ivec2({{ i - reach }}, 0));
    {% endfor %}
        vec4 sum = {{ weights[0] }} * row[{{ reach }}];
    {% for weight in weights[1:] %}
        sum += {{ weight }} * ({{ shifted(reach, -loop.index) }} + {{ shifted(reach, loop.index) }});
    {% endfor %}
        EMIT({{ level }}, padded(sum, width - 4 * at.x));
    }
{% endfor %}
}
