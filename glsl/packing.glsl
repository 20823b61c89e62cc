// The layout of pyramid textures. A texel holds a quad, four samples of one row, of two levels: an odd one in the low
// 16 bits, and the next in the high ones. So level n lies in texture (n + 1) / 2. Reads beyond an edge repeat the edge.
const float UNIT = 256.0;  // a grey level

vec2 place_of(ivec2 size, ivec2 at) {
    return (vec2(at) + 0.5) / vec2(size);
}

uvec4 quad_of(usampler2D pair, ivec2 at) {
    ivec2 size = textureSize(pair, 0);
    uvec4 quad = textureLod(pair, place_of(size, at), 0.0);
    return at.x < 0 ? quad.xxxx : at.x >= size.x ? quad.wwww : quad;
}

uint sample_of(usampler2D pair, ivec2 pixel) {
    uvec4 quad = quad_of(pair, ivec2(pixel.x >> 2, pixel.y));
    uvec2 two = (pixel.x & 2) == 0 ? quad.xy : quad.zw;
    return (pixel.x & 1) == 0 ? two.x : two.y;
}

// One of their two levels, in units.
vec4 level_of(uvec4 samples, int level) {
    return vec4(ivec4((level & 1) == 1 ? samples & 0xffffu : samples >> 16));
}

// The texel of two levels. At the end of a row only so many samples are real, and the last of them fills it.
uvec4 paired(vec4 odd, vec4 even, int real) {
    uvec4 quad = uvec4(ivec4(odd + 0.5)) | uvec4(ivec4(even + 0.5)) << 16;
    quad.y = real > 1 ? quad.y : quad.x;
    quad.z = real > 2 ? quad.z : quad.y;
    quad.w = real > 3 ? quad.w : quad.z;
    return quad;
}
