// Selection, step 1: each district's mean response.
uniform sampler2D cells;
uniform ivec4 octaves[{{ MAX_OCTAVES }}];  // columns and rows of cells, their side in pixels, and the first one's index
uniform int side;  // of a district, in pixels

// The first cell whose centre lies in a district.
ivec2 first_cell(ivec2 district, ivec4 octave) {
    return min((district * side + octave.z / 2 - 1) / octave.z, octave.xy);
}

int part_count() { return {{ MAX_OCTAVES }}; }
vec4 merged(vec4 first, vec4 second) { return first + second; }

// The sum of one octave's responses, and their number.
vec4 part(ivec2 at, int n) {
    vec4 total = vec4(0.0);
    ivec2 first = first_cell(at, octaves[n]), end = first_cell(at + 1, octaves[n]);
    for (int y = first.y; y < end.y; y++) {
        for (int x = first.x; x < end.x; x++) {
            int index = octaves[n].w + y * octaves[n].x + x;
            float strength = abs(texelFetch(cells, ivec2(index % {{ CELL_TABLE_WIDTH }}, index / {{ CELL_TABLE_WIDTH }}), 0).x);
            total.xy += vec2(strength, sign(strength));
        }
    }
    return total;
}

void kernel(ivec2 at, vec4 total) {
    EMIT(0, vec4(total.x / max(total.y, 1.0)));
}
