// Dense layers. A layer's texture has a row for each input and a last one of biases, with four outputs to a texel.

vec4 bias(sampler2D layer, int quad) {
    return texelFetch(layer, ivec2(quad, textureSize(layer, 0).y - 1), 0);
}

// What one quad of inputs adds to one quad of outputs.
vec4 product(sampler2D layer, int quad, int input_quad, vec4 inputs) {
    ivec2 at = ivec2(quad, 4 * input_quad);
    return mat4({% for i in range(4) %}texelFetch(layer, at + ivec2(0, {{ i }}), 0){{ ", " if i < 3 }}{% endfor %}) * inputs;
}

// A quad of outputs, for the feature whose inputs are one row of a texture. Each is first scaled and shifted.
vec4 dense(sampler2D layer, int quad, sampler2D inputs, int row, vec2 scaling) {
    vec4 sum = bias(layer, quad);
    for (int k = 0; k < textureSize(inputs, 0).x; k++) {
        sum += product(layer, quad, k, scaling.x * texelFetch(inputs, ivec2(k, row), 0) + scaling.y);
    }
    return sum;
}
