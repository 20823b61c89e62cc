{# The layout of pyramid textures, as generated accessors.
   A texel holds a quad: four samples of one row. A texture holds its levels side by side. #}

{# Declares the sampler `name` and its accessors. Reads beyond a level's edge repeat the edge. #}
{% macro levels(name, count) %}
uniform sampler2D {{ name }};

ivec2 {{ name }}_quads() {
    return textureSize({{ name }}, 0) / ivec2({{ count }}, 1);
}

// A quad's texture coordinates, for the macro `near`.
vec2 {{ name }}_place(int level, ivec2 at) {
    return (vec2(at.x + level * {{ name }}_quads().x, at.y) + 0.5) / vec2(textureSize({{ name }}, 0));
}

vec4 {{ name }}_quad(int level, ivec2 at) {
    int last = {{ name }}_quads().x - 1;
    vec4 quad = textureLod({{ name }}, {{ name }}_place(level, ivec2(clamp(at.x, 0, last), at.y)), 0.0);
    return at.x < 0 ? quad.xxxx : at.x > last ? quad.wwww : quad;
}

float {{ name }}_sample(int level, ivec2 pixel) {
    vec4 quad = {{ name }}_quad(level, ivec2(pixel.x >> 2, pixel.y));
    vec2 pair = (pixel.x & 2) == 0 ? quad.xy : quad.zw;
    return (pixel.x & 1) == 0 ? pair.x : pair.y;
}
{% endmacro %}

{# The quad a constant step, -8 to 7, from a place: cheaper than a fresh address. Only rows repeat at the edge. #}
{% macro near(name, place, right, down) -%}
textureLodOffset({{ name }}, {{ place }}, 0.0, ivec2({{ right }}, {{ down }}))
{%- endmacro %}

{# Packs `function(ivec2 pixel)` for the four pixels of the quad `at`. #}
{% macro pack(function, at) -%}
vec4({% for i in range(4) %}{{ function }}(ivec2(4 * {{ at }}.x + {{ i }}, {{ at }}.y)){{ ", " if i < 3 }}{% endfor %})
{%- endmacro %}

{# The quad `shift` samples to the right, from an array of consecutive quads whose middle is at `middle`. #}
{% macro shifted(row, middle, shift) -%}
vec4({% for i in range(shift, shift + 4) %}{{ row }}[{{ middle + i // 4 }}].{{ "xyzw"[i % 4] }}{{ ", " if not loop.last }}{% endfor %})
{%- endmacro %}
