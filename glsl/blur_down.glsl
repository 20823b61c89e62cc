// The vertical half of every level's blur, from one set of reads. Each of `blurs` runs from the centre outwards.
// The source is the frame, or else a level of the finer octave, of which every second sample is taken.
{% include "packing.glsl" %}

uniform {{ "sampler2D" if from_frame else "usampler2D" }} source;
uniform int width;  // samples

vec4 row(ivec2 at, int down) {
{% if from_frame %}
    return 255.0 * UNIT * textureLod(source, place_of(textureSize(source, 0), at + ivec2(0, down)), 0.0);
{% else %}
    vec2 place = place_of(textureSize(source, 0), 2 * ivec2(at.x, min(at.y + down, region.w - 1)));
    uvec4 samples = uvec4(textureLod(source, place, 0.0).xz, textureLodOffset(source, place, 0.0, ivec2(1, 0)).xz);
    return level_of(samples, {{ SCALES }});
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
{% for n in range(outputs) %}
    EMIT({{ n }}, paired({{ "sum%d" % (2 * n - 1) if n else "vec4(0.0)" }}, sum{{ 2 * n }}, width - 4 * at.x));
{% endfor %}
}
