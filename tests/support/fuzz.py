"""Strategies that damage a good file a little, which reaches deeper into a reader than noise does."""

import copy
import json

from hypothesis import strategies as st

_TOKENS = [
    b"-",
    b"nan",
    b"1e999",
    b"9" * 5000,
    b"\0",
    b"\xff",
    b"\n",
    b"[",
    b"&a ",
    b"*a",
    b"../",
    b"<a>",
    b"~x",
]
_ODD_TEXT = ["", "\0", "..", "/", "~nobody-here", "x" * 5000, "²", "\ud800", "-1", "fire"]
ANY_JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=8)
    | st.sampled_from(_ODD_TEXT),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=6,
)


@st.composite
def damaged_bytes(draw, content):
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(content)))
        end = start + draw(st.sampled_from([0, 1, 2, 8, len(content)]))
        content = content[:start] + draw(st.sampled_from(_TOKENS) | st.binary(max_size=3)) + content[end:]
    return content


def _places(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from _places(node[key])


@st.composite
def damaged_json(draw, document):
    """One value, at any depth, is removed or replaced."""
    document = copy.deepcopy(document)
    places = list(_places(document))
    node, key = places[draw(st.integers(0, len(places) - 1))]
    if draw(st.integers(0, 5)):
        node[key] = draw(ANY_JSON)
    else:
        del node[key]
    return json.dumps(document).encode()
