#version 430 core
// Runs a kernel as a compute shader.
layout(local_size_x = {{ work_group[0] }}, local_size_y = {{ work_group[1] }}) in;
uniform ivec4 region;  // the part of the outputs to write: left, top, width, height
layout(binding = 0) writeonly uniform image2D results[{{ outputs }}];
#define EMIT(index, value) imageStore(results[index], region.xy + ivec2(gl_GlobalInvocationID.xy), value)
#define SKIP return

{% include kernel ~ ".glsl" %}


void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    if (all(lessThan(at, region.zw))) kernel(at);
}
