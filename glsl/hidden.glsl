// A hidden layer of the descriptor's network. An output row is one feature.
{% include "dense.glsl" %}

uniform sampler2D inputs, layer;

void kernel(ivec2 at) {
    EMIT(0, max(dense(layer, at.x, inputs, at.y, vec2(1.0, 0.0)), 0.0));
}
