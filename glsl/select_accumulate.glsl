// Selection, step 4: those counts, summed over all earlier rows. One more row holds the totals.
uniform sampler2D counts;

void kernel(ivec2 at) {
    vec4 sum = vec4(0.0);
    for (int y = 0; y < at.y; y++) sum += texelFetch(counts, ivec2(at.x, y), 0);
    EMIT(0, sum);
}
