// The strongest scale-space extremum of each quad that passes the contrast and edge tests.
// Gives (response, 4 * (layer - 1) + position in the quad); the response is 0 where there is none.
{% from "packing.glsl" import levels, near %}
{{ levels("dog", layer_count) }}
uniform ivec2 size;  // of the octave, without padding

// A quad, and the samples to its left and right. Quads here straddle two texels, so that two reads give all six.
struct Row { vec4 quad; vec2 ends; };

Row row_of(vec4 first, vec4 second) { return Row(vec4(first.zw, second.xy), vec2(first.y, second.z)); }

vec4 left(Row row) { return vec4(row.ends.x, row.quad.xyz); }
vec4 right(Row row) { return vec4(row.quad.yzw, row.ends.y); }
vec4 above(vec4 a, vec4 b) { return vec4(greaterThan(a, b)); }

{% for pick in ("max", "min") %}
Row {{ pick }}_of(Row a, Row b, Row c) {
    return Row({{ pick }}(a.quad, {{ pick }}(b.quad, c.quad)), {{ pick }}(a.ends, {{ pick }}(b.ends, c.ends)));
}
vec4 {{ pick }}_across(Row row) { return {{ pick }}(row.quad, {{ pick }}(left(row), right(row))); }
{% endfor %}

// 1 for the samples that are blobs and not edges. Of equal neighbours the first wins.
vec4 is_blob(Row up, Row middle, Row down) {
    vec4 value = middle.quad;
    vec4 xx = left(middle) + right(middle) - 2.0 * value, yy = up.quad + down.quad - 2.0 * value;
    vec4 xy = 0.25 * (left(up) + right(down) - right(up) - left(down));
    vec4 apart = (left(middle) - value) * (left(up) - value) * (up.quad - value) * (right(up) - value);
    return above({{ edge_limit }} * (xx * yy - xy * xy), (xx + yy) * (xx + yy)) * vec4(notEqual(apart, vec4(0.0)));
}

vec4 kernel(ivec2 at) {
    vec4 x = vec4(4 * at.x + {{ stagger }}) + vec4(0, 1, 2, 3);
    vec4 inside = step(float({{ margin }}), x) * above(vec4(size.x - {{ margin }}), x)
                * float(at.y >= {{ margin }} && at.y < size.y - {{ margin }});
    Row up, middle, down;
    vec2 place;
{% for layer in range(layer_count) %}
    place = dog_place({{ layer }}, at);  // what is read past the layer's right edge is not `inside`
    {% for row in ("up", "middle", "down") %}
    {{ row }} = row_of({{ near("dog", "place", 0, loop.index0 - 1) }}, {{ near("dog", "place", 1, loop.index0 - 1) }});
    {% endfor %}
    Row highest{{ layer }} = max_of(up, middle, down), lowest{{ layer }} = min_of(up, middle, down);
    {% if not loop.first and not loop.last %}
    vec4 blobs{{ layer }} = middle.quad * inside * is_blob(up, middle, down);
    {% endif %}
{% endfor %}

    vec2 best = vec2({{ min_response }}, -1.0);
    vec4 found;
{% for layer in range(1, layer_count - 1) %}
    found = blobs{{ layer }};
    found *= step(max_across(max_of(highest{{ layer - 1 }}, highest{{ layer }}, highest{{ layer + 1 }})), found) * above(found, vec4(0.0))
           + step(found, min_across(min_of(lowest{{ layer - 1 }}, lowest{{ layer }}, lowest{{ layer + 1 }}))) * above(vec4(0.0), found);
    {% for i in range(4) %}
    best = abs(found[{{ i }}]) > abs(best.x) ? vec2(found[{{ i }}], {{ 4 * (layer - 1) + i }}) : best;
    {% endfor %}
{% endfor %}
    return best.y < 0.0 ? vec4(0.0) : vec4(best, 0.0, 0.0);
}
