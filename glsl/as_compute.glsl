#version 430 core
// Runs a kernel as a compute shader.
layout(local_size_x = {{ work_group[0] }}, local_size_y = {{ work_group[1] }}, local_size_z = {{ work_group[2] }}) in;
uniform ivec4 region;  // the part of the outputs to write: left, top, width, height
layout(binding = 0) writeonly uniform {{ "u" if integers }}image2D results[{{ outputs }}];
#define EMIT(index, value) imageStore(results[index], region.xy + ivec2(gl_GlobalInvocationID.xy), value)
#define SKIP return

{% include kernel ~ ".glsl" %}


{% if in_parts %}
shared vec4 parts[gl_WorkGroupSize.z][gl_WorkGroupSize.x];

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    int texel = int(gl_LocalInvocationID.x), own = int(gl_LocalInvocationID.z);
    if (at.x < region.z && own < part_count()) parts[own][texel] = part(at, own);
    barrier();
    if (at.x >= region.z || own > 0) return;
    vec4 whole = vec4(0.0);
    for (int n = 0; n < part_count(); n++) whole = merged(whole, parts[n][texel]);
    kernel(at, whole);
}
{% else %}
void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    if (all(lessThan(at, region.zw))) kernel(at);
}
{% endif %}
