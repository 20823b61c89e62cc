// The layout of pyramid textures. A texel holds a quad: four samples of one row. Reads beyond an edge repeat the edge.

vec2 place_of(sampler2D level, ivec2 at) {
    return (vec2(at) + 0.5) / vec2(textureSize(level, 0));
}

vec4 quad_of(sampler2D level, ivec2 at) {
    vec4 quad = textureLod(level, place_of(level, at), 0.0);
    return at.x < 0 ? quad.xxxx : at.x >= textureSize(level, 0).x ? quad.wwww : quad;
}

float sample_of(sampler2D level, ivec2 pixel) {
    vec4 quad = quad_of(level, ivec2(pixel.x >> 2, pixel.y));
    vec2 pair = (pixel.x & 2) == 0 ? quad.xy : quad.zw;
    return (pixel.x & 1) == 0 ? pair.x : pair.y;
}

// Fills the last texel of a row, of which only so many samples are real.
vec4 padded(vec4 quad, int real) {
    quad.y = real > 1 ? quad.y : quad.x;
    quad.z = real > 2 ? quad.z : quad.y;
    quad.w = real > 3 ? quad.w : quad.z;
    return quad;
}
