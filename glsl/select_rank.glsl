// Selection, step 2: each cell's rank, or 0 if it is empty; and its octave.
uniform sampler2D cells, contrasts;
uniform ivec4 octaves[{{ MAX_OCTAVES }}];  // as in step 1
uniform int side;

void kernel(ivec2 at) {
    int index = at.y * region.z + at.x, n = 0;
    for (int later = 1; later < {{ MAX_OCTAVES }}; later++) n += int(index >= octaves[later].w);
    ivec4 octave = octaves[n];
    ivec2 centre = ivec2((index - octave.w) % octave.x, (index - octave.w) / octave.x) * octave.z + octave.z / 2;
    float strength = abs(texelFetch(cells, at, 0).x), rank = 0.0;
    if (strength > 0.0) {
        float levelled = log2(strength) - {{ CONTRAST_LEVELLING }} * log2(texelFetch(contrasts, centre / side, 0).x);
        rank = {{ RANKS_PER_DOUBLING }}.0 * (levelled + log2({{ OCTAVE_BONUS }}) * float(n)) + {{ RANK_OF_ONE }}.0;
        rank = floor(clamp(rank, 1.0, {{ RANKS - 1 }}.0));
    }
    EMIT(0, vec4(rank, n, 0.0, 0.0));
}
