// A layer of a network, after its first. An output row is one feature.
{% include "dense.glsl" %}


void kernel(ivec2 at) {
    EMIT(0, {{ "max(dense(at.x, at.y), 0.0)" if rectified else "dense(at.x, at.y)" }});
}
