import resource

import pytest


def ladder(first, rung, steps):
    rungs = [rung.format(this=f"v{n}", last=f"v{n - 1}") for n in range(1, steps + 1)]
    return "\n".join([first, *rungs, f"a: {{type: csv, description: '${{_v{steps}}}'}}"])


BOMBS = {
    "aliases": (lambda: ladder("_v0: &v0 [x]", "_{this}: &{this} [*{last}, *{last}]", 60), "10 million"),
    "merges": (
        lambda: ladder("_v0: &v0 {x: y}", "_{this}: &{this} {{a: {{<<: *{last}}}, b: *{last}}}", 40),
        "10 million",
    ),
    "long aliases": (lambda: f"_t: &t {'x' * 10**6}\n_many: [{'*t, ' * 10**4}]", "10 million"),
    "variables": (lambda: ladder("_v0: [x]", "_{this}: ['${{_{last}}}', '${{_{last}}}']", 60), "10 million"),
    "text": (lambda: ladder("_v0: xx", "_{this}: '${{_{last}}}${{_{last}}}'", 60), "64 MB"),
    "nodes": (lambda: "_x: [" + "0," * 10_000_001 + "]", "10 million"),
    "bytes": (lambda: "#" * (64 * 1024 * 1024 + 1), "64 MB"),
    "brackets": (lambda: "_x: " + "[" * 11_000_000, "100 levels"),
    "dashes": (lambda: "_x:\n" + "- " * 100_000 + "x", "100 levels"),
    "nested aliases": (lambda: ladder("_v0: &v0 x", "_{this}: &{this} [*{last}]", 200), "100 levels"),
    "nested variables": (lambda: ladder("_v0: x", "_{this}: ['${{_{last}}}']", 200), "100 levels"),
    "nested expressions": (lambda: "_x: " + "${" * 2000 + "a" + "}" * 2000, "100 levels"),
}


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))


@pytest.mark.parametrize("bomb", BOMBS)
def test_a_catalog_past_a_limit_is_refused_by_name(project, bomb):
    make, limit = BOMBS[bomb]
    project.declare(make().encode())
    [finding] = project.spawn("validate", "--format", "json", code=1, preexec_fn=cap_memory, timeout=120).json
    assert finding["rule"] == "catalog-limit"
    assert limit in finding["message"]


def test_nesting_up_to_the_limit_is_read(sound):
    yaml = "a: {type: T, deep: " + "[" * 98 + "]" * 98 + "}"
    assert sound(yaml).datasets["a"].options == sound().datasets["a"].options != {}
