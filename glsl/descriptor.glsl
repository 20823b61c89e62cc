// The last layer, as bytes that its largest output fills. A last texel holds the direction: whole spokes, and the rest.
{% include "dense.glsl" %}

uniform sampler2D inputs, layer, turns;

void kernel(ivec2 at) {
    int quads = textureSize(layer, 0).x, width = textureSize(turns, 0).x;
    vec4 own = vec4(0.0), largest = vec4(1e-12);
    for (int quad = 0; quad < quads; quad++) {
        vec4 outputs = dense(layer, quad, inputs, at.y, vec2(1.0, 0.0));
        own = quad == at.x ? outputs : own;
        largest = max(largest, abs(outputs));
    }
    float turn = texelFetch(turns, ivec2(at.y % width, at.y / width), 0).x;
    own = 0.5 + 0.5 * own / max(max(largest.x, largest.y), max(largest.z, largest.w));
    EMIT(0, at.x < quads ? own : vec4(floor(turn) / 255.0, fract(turn), 0.0, 0.0));
}
