"""The project as a NetworkX graph, and its cycles."""

from __future__ import annotations

import networkx as nx

from catalog_core.lineage.trace import dataset_edges
from catalog_core.model.dataset import node_of
from catalog_core.model.project import Project


def dataset_graph(project: Project) -> nx.MultiDiGraph[str]:
    """An edge from each input to each output, keyed by the transform."""
    graph: nx.MultiDiGraph[str] = nx.MultiDiGraph()
    graph.add_nodes_from(map(node_of, project.datasets))
    for source, transform, derived in dataset_edges(project):
        graph.add_edge(source, derived, key=transform, transform=transform)
    return graph


def cycles(project: Project) -> list[list[str]]:
    """One loop for each group of transforms that feed each other, starting at the first declared."""
    graph = _transform_graph(project)
    declared = {name: at for at, name in enumerate(project.transforms)}
    loops = []
    for component in nx.strongly_connected_components(graph):
        if len(component) > 1:
            first = min((name for kind, name in component if kind == "transform"), key=declared.__getitem__)
            loops.append(_shortest_loop(graph.subgraph(component), ("transform", first)))
    return sorted(loops, key=lambda loop: declared[loop[0]])


def _transform_graph(project: Project) -> nx.DiGraph[tuple[str, str]]:
    graph: nx.DiGraph[tuple[str, str]] = nx.DiGraph()
    for name, transform in project.transforms.items():
        graph.add_edges_from((("dataset", node_of(each)), ("transform", name)) for each in transform.inputs)
        graph.add_edges_from((("transform", name), ("dataset", node_of(each))) for each in transform.outputs)
    return graph


def _shortest_loop(component: nx.DiGraph[tuple[str, str]], start: tuple[str, str]) -> list[str]:
    distance = nx.single_source_shortest_path_length(component, start)
    last = min(component.predecessors(start), key=lambda node: (distance[node], node))
    return [name for kind, name in nx.shortest_path(component, start, last) if kind == "transform"]
