// The sRGB transfer function, both ways.
vec3 to_srgb(vec3 light) {
    return mix(12.92 * light, 1.055 * pow(max(light, 0.0), vec3(1.0 / 2.4)) - 0.055, step(0.0031308, light));
}

vec3 to_linear(vec3 colour) {
    return mix(colour / 12.92, pow((max(colour, 0.0) + 0.055) / 1.055, vec3(2.4)), step(0.04045, colour));
}
