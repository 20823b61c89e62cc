// Each feature's rings, standardized and turned to its direction.
uniform sampler2D rings, turns;

float spoke(ivec2 at, int shift) {
    int k = 4 * at.x / {{ SPOKES }} * {{ SPOKES }} + (4 * at.x + shift) % {{ SPOKES }};
    return dot(texelFetch(rings, ivec2(k >> 2, at.y), 0), vec4(equal(ivec4(k & 3), ivec4(0, 1, 2, 3))));
}

void kernel(ivec2 at) {
    int width = textureSize(turns, 0).x;
    vec3 turn = texelFetch(turns, ivec2(at.y % width, at.y / width), 0).xyz;
    int whole = int(turn.x);
    vec4 values = vec4(spoke(at, whole), spoke(at, whole + 1), spoke(at, whole + 2), spoke(at, whole + 3));
    EMIT(0, turn.y * mix(values, vec4(values.yzw, spoke(at, whole + 4)), fract(turn.x)) + turn.z);
}
