// The strongest scale-space extremum of each quad that passes the contrast and edge tests.
// Gives (response, 4 * (layer - 1) + position in the quad); the response is 0 where there is none.
{% from "packing.glsl" import levels, shifted %}
{{ levels("dog", layer_count) }}
uniform ivec2 size;  // of the octave, without padding

vec4 above(vec4 a, vec4 b) { return vec4(greaterThan(a, b)); }
vec4 max3(vec4 a, vec4 b, vec4 c) { return max(a, max(b, c)); }
vec4 min3(vec4 a, vec4 b, vec4 c) { return min(a, min(b, c)); }

struct Row { vec4 left, centre, right; };
struct Block { Row up, middle, down; vec4 highest, lowest; };

Row row_at(int layer, ivec2 at) {
    vec4 quads[3] = vec4[](dog_quad(layer, at - ivec2(1, 0)), dog_quad(layer, at), dog_quad(layer, at + ivec2(1, 0)));
    return Row({{ shifted("quads", 1, -1) }}, quads[1], {{ shifted("quads", 1, 1) }});
}

vec4 highest(Row row) { return max3(row.left, row.centre, row.right); }
vec4 lowest(Row row) { return min3(row.left, row.centre, row.right); }

Block block_at(int layer, ivec2 at) {
    Row up = row_at(layer, at - ivec2(0, 1)), middle = row_at(layer, at), down = row_at(layer, at + ivec2(0, 1));
    return Block(up, middle, down, max3(highest(up), highest(middle), highest(down)),
                 min3(lowest(up), lowest(middle), lowest(down)));
}

vec4 responses(Block finer, Block own, Block coarser) {
    vec4 value = own.middle.centre;
    // Of equal neighbours the first wins, so a blob midway between samples is found once.
    vec4 maximum = step(max3(finer.highest, own.highest, coarser.highest), value)
                 * above(value, max3(highest(own.up), own.middle.left, vec4({{ min_response }})));
    vec4 minimum = step(value, min3(finer.lowest, own.lowest, coarser.lowest))
                 * above(min3(lowest(own.up), own.middle.left, vec4(-{{ min_response }})), value);
    vec4 xx = own.middle.left + own.middle.right - 2.0 * value;
    vec4 yy = own.up.centre + own.down.centre - 2.0 * value;
    vec4 xy = 0.25 * (own.up.left + own.down.right - own.up.right - own.down.left);
    return value * (maximum + minimum) * above({{ edge_limit }} * (xx * yy - xy * xy), (xx + yy) * (xx + yy));
}

vec4 kernel(ivec2 at) {
    vec4 x = vec4(4 * at.x) + vec4(0, 1, 2, 3);
    vec4 inside = step(float({{ margin }}), x) * above(vec4(size.x - {{ margin }}), x)
                * float(at.y >= {{ margin }} && at.y < size.y - {{ margin }});
{% for layer in range(layer_count) %}
    Block layer{{ layer }} = block_at({{ layer }}, at);
{% endfor %}
    vec2 best = vec2(0.0);
    vec4 found;
{% for layer in range(1, layer_count - 1) %}
    found = inside * responses(layer{{ layer - 1 }}, layer{{ layer }}, layer{{ layer + 1 }});
    {% for i in range(4) %}
    if (abs(found[{{ i }}]) > abs(best.x)) best = vec2(found[{{ i }}], {{ 4 * (layer - 1) + i }});
    {% endfor %}
{% endfor %}
    return vec4(best, 0.0, 0.0);
}
