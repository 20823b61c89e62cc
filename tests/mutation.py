"""A strategy for documents with one part missing, damaged or of another type."""

import numpy as np
from hypothesis import strategies as st

ODD = (
    st.none()
    | st.booleans()
    | st.integers(-2, 2**40)
    | st.floats()
    | st.text(max_size=3)
    | st.binary(max_size=45)
    | st.just([])
    | st.just({})
)


@st.composite
def mutated(draw, node):
    if isinstance(node, dict | list) and node and draw(st.integers(0, 9)):
        key, copy = draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node)))), node.copy()
        if draw(st.integers(0, 9)):
            copy[key] = draw(mutated(node[key]))
        else:
            del copy[key]
        return copy
    if isinstance(node, bytes) and node and draw(st.booleans()):
        start = draw(st.integers(0, len(node) - 1))
        return node[:start] + np.random.default_rng(start).bytes(len(node) - start)
    return draw(ODD)
