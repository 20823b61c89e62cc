// Selection, step 5: the cells of the highest ranks, in the table's order, as (x, y, layer, octave).
// Those of the rank that fills the list are taken as they come. Places that are left over get zeros.
uniform sampler2D cells, ranks, sums;
uniform int count;

// How many cells before a row lie above a rank.
float above(int rank, int row) {
    return dot(texelFetch(sums, ivec2(rank >> 2, row), 0), vec4(equal(ivec4(rank & 3), ivec4(0, 1, 2, 3))));
}

void kernel(ivec2 at) {
    int rows = textureSize(ranks, 0).y, last = 1, row = 0;
    float wanted = float(at.y * region.z + at.x);
    for (int jump = {{ RANKS // 2 }}; jump > 0; jump /= 2) {
        if (last + jump < {{ RANKS }} && above(last + jump - 1, rows) >= float(count)) last += jump;
    }
    float spare = float(count) - above(last, rows);
    vec2 passed = vec2(0.0);  // cells above the last rank, and of it
    for (int jump = 1 << int(log2(float(rows)) + 1e-4); jump > 0; jump /= 2) {
        int next = min(row + jump, rows - 1);
        vec2 before = vec2(above(last, next), above(last - 1, next) - above(last, next));
        if (before.x + min(before.y, spare) <= wanted) row = next, passed = before;
    }
    vec4 found = vec4(0.0);
    for (int x = 0; x < {{ CELL_TABLE_WIDTH }}; x++) {
        vec2 rank = texelFetch(ranks, ivec2(x, row), 0).xy;
        passed += vec2(rank.x > float(last), rank.x == float(last));
        if (passed.x + min(passed.y, spare) > wanted) {
            found = vec4(x, 0.0, 1.0, rank.y);
            break;
        }
    }
    EMIT(0, vec4(texelFetch(cells, ivec2(found.x, row), 0).yzw * found.z, found.w));
}
