// The last layer, as bytes that its largest output fills. A last texel holds the direction: whole spokes, and the rest.
{% include "dense.glsl" %}

{% include "direction.glsl" %}


int part_count() { return textureSize(layer, 0).x; }
vec4 part(ivec2 at, int quad) { return abs(dense(quad, at.y)); }
vec4 merged(vec4 first, vec4 second) { return max(first, second); }

void kernel(ivec2 at, vec4 largest) {
    if (at.x < part_count()) {
        EMIT(0, 0.5 + 0.5 * dense(at.x, at.y) / max(max(max(largest.x, largest.y), max(largest.z, largest.w)), 1e-12));
    } else {
        float turn = direction(at.y);
        EMIT(0, vec4(floor(turn) / 255.0, fract(turn), 0.0, 0.0));
    }
}
