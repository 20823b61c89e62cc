// The strongest extremum of each cell, as (response, its index among the cell's layers, rows and columns).
uniform sampler2D extrema;
uniform int cell;  // side, in samples: a multiple of four

vec4 kernel(ivec2 at) {
    ivec2 quads = textureSize(extrema, 0), span = ivec2(cell / 4, cell);
    int index = at.y * region.z + at.x, columns = (quads.x + span.x - 1) / span.x;
    ivec2 first = ivec2(index % columns, index / columns) * span, count = min(span, quads - first);
    vec2 best = vec2(0.0);
    for (int y = 0; y < count.y; y++) {
        for (int x = 0; x < count.x; x++) {
            vec2 found = texelFetch(extrema, first + ivec2(x, y), 0).xy;
            int layer = int(found.y) >> 2, column = 4 * x + (int(found.y) & 3);
            if (abs(found.x) > abs(best.x)) best = vec2(found.x, (layer * cell + y) * cell + column);
        }
    }
    return vec4(best, 0.0, 0.0);
}
