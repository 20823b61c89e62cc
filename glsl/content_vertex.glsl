#version 330 core
// Puts a vertex of content on its target, through the camera's lens.
uniform mat4x3 placement;  // to OpenCV's camera frame
uniform mat3 rotation;
uniform mat4 projection;
uniform float lens[9];     // OpenCV's k1, k2, p1, p2, k3, k4, k5, k6, and the squared radius up to which they hold
in vec3 position, normal;
in vec2 uv;
in vec4 colour;
out vec3 facing;
out vec2 spot;
out vec4 tint;

vec2 distorted(vec2 ray) {
    float excess = sqrt(max(dot(ray, ray) / lens[8], 1.0));
    ray /= excess;
    float r = dot(ray, ray);
    float radial = (1.0 + r * (lens[0] + r * (lens[1] + r * lens[4]))) / (1.0 + r * (lens[5] + r * (lens[6] + r * lens[7])));
    vec2 tangential = vec2(lens[3], lens[2]);
    return excess * (ray * (radial + 2.0 * dot(tangential, ray)) + r * tangential);
}

void main() {
    vec3 seen = placement * vec4(position, 1.0);
    if (seen.z > 0.0) seen.xy = seen.z * distorted(seen.xy / seen.z);
    gl_Position = projection * vec4(seen, 1.0);
    facing = rotation * normal;
    spot = uv;
    tint = colour;
}
