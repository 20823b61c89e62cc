// The vertical half of every level's blur, from one set of reads. Each of `blurs` runs from the centre outwards.
// The source is the frame, or else a level of the finer octave, of which every second sample is taken.
{% include "packing.glsl" %}

uniform sampler2D source;
uniform int width;  // samples

vec4 row(ivec2 at, int down) {
{% if from_frame %}
    return 255.0 * textureLod(source, place_of(source, at + ivec2(0, down)), 0.0);
{% else %}
    vec2 place = place_of(source, 2 * ivec2(at.x, min(at.y + down, region.w - 1)));
    return vec4(textureLod(source, place, 0.0).xz, textureLodOffset(source, place, 0.0, ivec2(1, 0)).xz);
{% endif %}
}

void kernel(ivec2 at) {
    vec4 pair = row(at, 0);
{% for weights in blurs %}
    vec4 sum{{ loop.index0 }} = {{ weights[0] }} * pair;
{% endfor %}
{% for k in range(1, blurs[-1] | length) %}
    pair = row(at, {{ -k }}) + row(at, {{ k }});
    {% for weights in blurs %}
        {% if k < weights | length %}
    sum{{ loop.index0 }} += {{ weights[k] }} * pair;
        {% endif %}
    {% endfor %}
{% endfor %}
{% for level in range(outputs) %}
    EMIT({{ level }}, padded(sum{{ level }}, width - 4 * at.x));
{% endfor %}
}
