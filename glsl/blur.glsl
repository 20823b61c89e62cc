// One axis of a Gaussian blur. `weights` runs from the centre outwards.
{% from "packing.glsl" import levels, near, shifted %}
{{ levels("image", level_count) }}
vec4 kernel(ivec2 at) {
{% if axis == "x" %}
    {% set reach = (weights | length + 2) // 4 %}
    vec4 row[{{ 2 * reach + 1 }}];
    {% for i in range(2 * reach + 1) %}
    row[{{ i }}] = image_quad({{ level }}, at + ivec2({{ i - reach }}, 0));
    {% endfor %}
    vec4 sum = {{ weights[0] }} * row[{{ reach }}];
    {% for weight in weights[1:] %}
    sum += {{ weight }} * ({{ shifted("row", reach, -loop.index) }} + {{ shifted("row", reach, loop.index) }});
    {% endfor %}
{% else %}
    // Seven rows down is the limit of a step, so the lower half starts from the next row.
    vec2 place = image_place({{ level }}, at), next = image_place({{ level }}, at + ivec2(0, 1));
    vec4 sum = {{ weights[0] }} * {{ near("image", "place", 0, 0) }};
    {% for weight in weights[1:] %}
    sum += {{ weight }} * ({{ near("image", "place", 0, -loop.index) }} + {{ near("image", "next", 0, loop.index0) }});
    {% endfor %}
{% endif %}
    return sum;
}
