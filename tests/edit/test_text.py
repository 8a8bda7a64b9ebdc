import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from internals import adding, dropping, outline, spliced

TEXTS = st.text(
    st.characters(codec="utf-8") | st.sampled_from("#:-'\"\\{}[],&*!\n\t "), min_size=1, max_size=8
)
ENTRIES = st.dictionaries(TEXTS, st.fixed_dictionaries({"type": TEXTS, "tags": st.lists(TEXTS, max_size=2)}))
LAYOUTS = st.fixed_dictionaries(
    {
        "default_flow_style": st.sampled_from([False, True, None]),
        "default_style": st.sampled_from([None, '"', "|"]),
        "indent": st.sampled_from([2, 4]),
        "line_break": st.sampled_from(["\n", "\r\n"]),
        "explicit_start": st.booleans(),
        "explicit_end": st.booleans(),
    }
)


@settings(max_examples=50)
@given(ENTRIES, ENTRIES, LAYOUTS)
def test_adding_changes_no_other_value(old, new, layout):
    new = {name: entry for name, entry in new.items() if name not in old}
    text = yaml.safe_dump(old, **layout)
    assert yaml.safe_load(adding(text, outline(text), new, under=None)) == old | new


@settings(max_examples=50)
@given(ENTRIES, LAYOUTS, st.randoms())
def test_dropping_changes_no_other_value(old, layout, chance):
    gone = {name for name in old if chance.random() < 0.5}
    text = yaml.safe_dump(old, **layout)
    top = outline(text)
    text = spliced(text, dropping(text, top, [entry for entry in top.entries if entry.name in gone]))
    assert (yaml.safe_load(text) or {}) == {name: entry for name, entry in old.items() if name not in gone}
