// Dense layers. A layer's texture has a row for each input and a last one of biases, with four outputs to a texel.
uniform sampler2D inputs, layer;  // a row of inputs is one feature's

vec4 weights(int quad, int row) {
    return texelFetch(layer, ivec2(quad, row), 0);
}

vec4 given(int quad, int feature) {
    return texelFetch(inputs, ivec2(quad, feature), 0);
}

// What four inputs add to a quad of outputs.
vec4 product(int quad, ivec4 rows, vec4 values) {
    return mat4(weights(quad, rows.x), weights(quad, rows.y), weights(quad, rows.z), weights(quad, rows.w)) * values;
}

vec4 dense(int quad, int feature) {
    vec4 sum = weights(quad, {{ input_count }});
    for (int k = 0; k < {{ input_count // 4 }}; k++) sum += product(quad, 4 * k + ivec4(0, 1, 2, 3), given(k, feature));
    return sum;
}
