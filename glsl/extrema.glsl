// The strongest scale-space extremum of each cell that passes the contrast and edge tests: (response, x, y, layer).
// An extremum is larger in size than its 26 neighbours, whatever their signs.
// The response is 0 where there is none. Differences of Gaussians are made on the way; bright blobs are positive.
{% include "packing.glsl" %}

uniform usampler2D pairs[{{ PAIRS }}];
uniform ivec4 octave;  // its width and height, the side of a cell, and its index
{% if masked %}
uniform sampler2D mask;
{% endif %}

// A quad, and the samples to its left and right. Quads here straddle two texels, so that two reads give all six.
struct Row { vec4 quad; vec2 ends; };

Row row_of(uvec4 first, uvec4 second, int level) {
    return Row(level_of(uvec4(first.zw, second.xy), level), level_of(uvec4(first.y, second.z, 0u, 0u), level).xy);
}

Row difference(Row fine, Row coarse) { return Row(fine.quad - coarse.quad, fine.ends - coarse.ends); }
vec4 left(Row row) { return vec4(row.ends.x, row.quad.xyz); }
vec4 right(Row row) { return vec4(row.quad.yzw, row.ends.y); }
vec4 above(vec4 a, vec4 b) { return vec4(greaterThan(a, b)); }

Row largest(Row a, Row b, Row c) {
    return Row(max(abs(a.quad), max(abs(b.quad), abs(c.quad))), max(abs(a.ends), max(abs(b.ends), abs(c.ends))));
}
Row highest(Row a, Row b, Row c) { return Row(max(a.quad, max(b.quad, c.quad)), max(a.ends, max(b.ends, c.ends))); }
vec4 highest_across(Row row) { return max(row.quad, max(left(row), right(row))); }

// 1 for the samples that are blobs and not edges. Of equal neighbours the first wins.
vec4 is_blob(Row up, Row middle, Row down) {
    vec4 value = middle.quad;
    vec4 xx = left(middle) + right(middle) - 2.0 * value, yy = up.quad + down.quad - 2.0 * value;
    vec4 xy = 0.25 * (left(up) + right(down) - right(up) - left(down));
    vec4 apart = (left(middle) - value) * (left(up) - value) * (up.quad - value) * (right(up) - value);
    return above({{ EDGE_LIMIT }} * (xx * yy - xy * xy), (xx + yy) * (xx + yy)) * vec4(notEqual(apart, vec4(0.0)));
}

// Runs down one column of quads, holding three rows of each layer.
vec4 strongest(ivec2 top) {
    vec4 best = vec4(UNIT * {{ MIN_RESPONSE }}, 0.0, 0.0, 0.0);
    vec4 x = vec4(4 * top.x + {{ STAGGER }}) + vec4(0, 1, 2, 3);
    vec4 inside = step({{ MARGIN }}.0, x) * above(vec4(octave.x - {{ MARGIN }}), x), found;
{% for layer in range(LAYERS) %}
    Row up{{ layer }}, middle{{ layer }} = Row(vec4(0.0), vec2(0.0)), down{{ layer }} = middle{{ layer }};
{% endfor %}
    for (int y = top.y - 2; y < top.y + octave.z; y++) {
        vec2 place = place_of(textureSize(pairs[0], 0), ivec2(top.x, y + 1));
{% for n in range(PAIRS) %}
        uvec4 first{{ n }} = textureLod(pairs[{{ n }}], place, 0.0), second{{ n }} = textureLodOffset(pairs[{{ n }}], place, 0.0, ivec2(1, 0));
{% endfor %}
        Row fine, coarse = row_of(first0, second0, 0);
{% for n in range(LAYERS) %}
        fine = coarse, coarse = row_of(first{{ n // 2 + 1 }}, second{{ n // 2 + 1 }}, {{ n + 1 }});
        up{{ n }} = middle{{ n }}, middle{{ n }} = down{{ n }}, down{{ n }} = difference(fine, coarse);
        Row bound{{ n }} = largest(up{{ n }}, middle{{ n }}, down{{ n }});
{% endfor %}
        vec4 wanted = inside * float(y >= max(top.y, {{ MARGIN }}) && y < octave.y - {{ MARGIN }});
{% for n in range(1, LAYERS - 1) %}
        found = middle{{ n }}.quad * wanted * is_blob(up{{ n }}, middle{{ n }}, down{{ n }});
        found *= step(highest_across(highest(bound{{ n - 1 }}, bound{{ n }}, bound{{ n + 1 }})), abs(found));
    {% for i in range(4) %}
        best = abs(found[{{ i }}]) > abs(best.x) ? vec4(found[{{ i }}], x[{{ i }}], y, {{ n }}) : best;
    {% endfor %}
{% endfor %}
    }
    return best;
}

int part_count() { return octave.z / 4; }
vec4 merged(vec4 first, vec4 second) { return abs(second.x) > abs(first.x) ? second : first; }

vec4 part(ivec2 at, int quad) {
    int index = at.y * region.z + at.x, columns = (octave.x + octave.z - 1) / octave.z;
    return strongest(ivec2(index % columns * part_count() + quad, index / columns * octave.z));
}

void kernel(ivec2 at, vec4 best) {
{% if masked %}
    best.w *= sign(texelFetch(mask, ivec2(best.yz) << octave.w, 0).r);
{% endif %}
    EMIT(0, vec4(best.x / UNIT, best.yzw) * sign(best.w));
}
