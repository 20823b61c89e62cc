// Selection, step 3: for each row of the cell table, how many cells lie above each rank. A texel holds four ranks.
uniform sampler2D ranks;

void kernel(ivec2 at) {
    vec4 limits = vec4(4 * at.x) + vec4(0, 1, 2, 3), counts = vec4(0.0);
    for (int x = 0; x < {{ CELL_TABLE_WIDTH }}; x++) counts += vec4(greaterThan(texelFetch(ranks, ivec2(x, at.y), 0).xxxx, limits));
    EMIT(0, counts);
}
