"""Which steps a unit test runs, and the mistakes in it that show without running them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from catalog_core.lineage.dag import in_order
from catalog_core.model.dataset import Dataset, UnitTest, node_of
from catalog_core.model.findings import Finding, Place
from catalog_core.model.project import Project, Transform, reachable
from catalog_core.util.text import did_you_mean, listed


def unit_test_findings(project: Project) -> Iterator[Finding]:
    for dataset in tested_datasets(project):
        for test in dataset.tests:
            yield from mistakes(project, dataset, test)


def tested_datasets(project: Project, names: Sequence[str] | None = None) -> list[Dataset]:
    """An environment may read as a source what the base builds, and then has nothing to test."""
    datasets = project.datasets.values() if names is None else map(project.datasets.__getitem__, names)
    return [each for each in datasets if each.tests and (project.is_built(each.name) or not project.env)]


def steps_of(project: Project, dataset: Dataset, test: UnitTest) -> list[Transform]:
    """Those between what is given and the dataset, each after those that feed it."""
    given = {node_of(each.dataset) for each in test.given}
    if not ((last := project.producer(dataset.name)) and last.has_code):
        return []

    def producers(step: str) -> Iterator[str]:
        inputs = (name for name in project.transforms[step].inputs if node_of(name) not in given)
        return (each.name for each in map(project.producer, inputs) if each and _can_run_between(each))

    steps = {name: project.transforms[name] for name in sorted(reachable([last.name], producers))}
    return in_order(replace(project, transforms=steps), [last])


def _can_run_between(transform: Transform) -> bool:
    """A function with no inputs fetches its data from somewhere, so its outputs count as sources."""
    return transform.sql is not None or (transform.has_code and bool(transform.inputs))


def mistakes(project: Project, dataset: Dataset, test: UnitTest) -> Iterator[Finding]:
    def mistake(message: str, place: Place | None, hint: str | None = None) -> Finding:
        return Finding(
            "bad-test", f"the test '{test.name}' {message}", dataset=dataset.name, place=place, hint=hint
        )

    if not (steps := steps_of(project, dataset, test)):
        yield mistake(f"has nothing to run: no code makes '{dataset.name}'", test.place)
        return
    read = list(dict.fromkeys(name for step in reversed(steps) for name in step.inputs))
    # An output's own old rows are given for their cursor.
    followed = (each for each in map(project.datasets.get, steps[-1].outputs) if each and each.cursor)
    usable = {*map(node_of, read), *(node_of(each.name) for each in followed)}
    for given in test.given:
        if node_of(given.dataset) in usable or given.dataset not in project.datasets:
            continue
        upstream = {node_of(name) for step in in_order(project, steps[-1:]) for name in step.inputs}
        if node_of(given.dataset) in upstream:
            message = f"gives '{given.dataset}', which none of the steps that it runs reads"
            yield replace(
                mistake(message, given.place, "what is made from it is given too"), severity="warning"
            )
        else:
            hint = f"its steps read {listed(read, most=10)}" if read else None
            yield mistake(
                f"gives '{given.dataset}', which is not upstream of '{dataset.name}'", given.place, hint
            )
    known = [str(name) for step in steps for name in step.params]
    for name in (each for each in map(str, test.params) if each not in known):
        yield mistake(
            f"sets the param '{name}', which none of its steps has", test.place, did_you_mean(name, known)
        )
