#version 330 core
// Puts a vertex of content on its target, through the camera's lens and shutter. See geometry/lens.py.
uniform mat4x3 placement;  // to OpenCV's camera frame
uniform float fx, fy, cx, cy, k1, k2, p1, p2, k3, k4, k5, k6, fold, fisheye, handedness, width, height;
uniform mat2x3 skew;       // of a rolling shutter
uniform vec2 depths;       // the nearest and the farthest that are drawn
in vec3 position;
in vec2 uv;
out vec2 spot;
{% if model %}
uniform mat3 rotation;
in vec3 normal;
in vec4 colour;
out vec3 facing;
out vec4 tint;
{% endif %}

float magnification(float r2) {
    if (fisheye == 0.0) return (1.0 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1.0 + r2 * (k4 + r2 * (k5 + r2 * k6)));
    float radius = sqrt(r2) + 1e-6, angle = atan(radius), a2 = angle * angle;
    return (1.0 + a2 * (k1 + a2 * (k2 + a2 * (k3 + a2 * k4)))) * angle / radius;
}

// From the principal point, in pixels.
vec2 on_sensor(vec2 ray) {
    if (fold > 0.0) {
        float r2 = dot(ray, ray);
        vec2 tangential = vec2(p2, p1) * min(fold / (r2 + 1e-12), 1.0);
        ray = ray * (magnification(min(r2, fold)) + 2.0 * dot(tangential, ray)) + r2 * tangential;
    }
    vec2 at = ray * vec2(fx, fy) / height, held = clamp(at, -2.0, 2.0);
    return height * (at + held.y * (vec3(1.0, held) * skew));
}

void main() {
    vec3 seen = placement * vec4(position, 1.0);
    seen.x *= handedness;
    vec2 scaled = seen.z > 0.0 ? seen.z * on_sensor(seen.xy / seen.z) : seen.xy * vec2(fx, fy);
    vec2 clip = 2.0 * (scaled + seen.z * (vec2(cx, cy) + 0.5)) / vec2(width, height) - seen.z;
    float depth = (seen.z * (depths.x + depths.y) - 2.0 * depths.x * depths.y) / (depths.y - depths.x);
    gl_Position = vec4(clip.x, {{ "-" if bottom_up else "" }}clip.y, depth, seen.z);
    spot = uv;
{% if model %}
    facing = rotation * normal;
    tint = colour;
{% endif %}
}
