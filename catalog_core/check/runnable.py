"""Transforms with code that `build` could not run, whatever the data holds."""

from collections.abc import Iterator

from catalog_core.model.finding import Finding, errors_in
from catalog_core.model.project import Project
from catalog_core.model.transform import Transform
from catalog_core.model.wording import listed
from catalog_core.scan.members import driving_inputs


def unrunnable(project: Project) -> Iterator[Finding]:
    is_sound = not errors_in(project.findings)
    for transform in project.transforms.values():
        if transform.sql is not None and not transform.inputs and not is_sound:
            continue  # Its query may be what could not be read.
        is_whole = all(name in project.datasets for name in (*transform.inputs, *transform.outputs))
        if transform.has_code and transform.outputs and is_whole:
            yield from _faults(project, transform)


def _faults(project: Project, transform: Transform) -> Iterator[Finding]:
    outputs = [project.datasets[name] for name in transform.outputs]
    key = next((each.placeholder for each in outputs if each.placeholder), None)
    if external := [each.name for each in outputs if each.format == "external"]:
        message = f"'{transform.name}' cannot write {listed(external)}: an external dataset has no data here"
        hint = "give it a type that is stored, or take the code off the transform"
        yield Finding("not-stored", message, dataset=external[0], place=transform.place, hint=hint)
    elif len({(each.placeholder, each.keys) for each in outputs}) > 1:
        message = f"'{transform.name}' runs once per {key}, so all its outputs must be collections "
        message += f"with the placeholder {{{key}}} and the same `keys`"
        hint = "split the transform in two"
        yield Finding("mixed-outputs", message, dataset=outputs[0].name, place=transform.place, hint=hint)
    elif key and outputs[0].keys is None and not driving_inputs(project, transform):
        message = f"'{transform.name}' runs once per {key}, but nothing says for which"
        hint = f"give the output `keys`, or add an input with {{{key}}} in its path"
        yield Finding("no-keys", message, dataset=outputs[0].name, place=transform.place, hint=hint)
