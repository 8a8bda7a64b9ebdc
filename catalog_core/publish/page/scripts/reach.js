// What a column comes from and what it feeds.
// A source is [dataset, column, via]. Those on a dataset hold for all of its columns.

const VIAS = ["value", "rows", "unknown"]; // A path is as the last of these that any of its steps is.

/** The steps that lead into a column. With `whole`, a step concerns every column of its target. */
function stepsInto(dataset, column) {
  const own = dataset.columns.find((each) => each.name === column)?.sources ?? [];
  return [...own, ...dataset.sources].map(([id, name, via], position) => ({
    from: datasets[id], fromColumn: name, to: dataset, toColumn: column, via, whole: position >= own.length,
  }));
}

function stepsOutOf(dataset, column) {
  const reading = (sources = []) => sources.filter(([id, name]) => id === dataset.id && name === column);
  const step = (to, toColumn, via, whole) => ({ from: dataset, fromColumn: column, to, toColumn, via, whole });
  return [...dataset.children].flatMap((child) => {
    const shared = reading(child.sources);
    const targets = child.columns.length ? child.columns : [{ name: null }];
    return targets.flatMap(({ name, sources }) => [
      ...reading(sources).map(([, , via]) => step(child, name, via, false)),
      ...shared.map(([, , via]) => step(child, name, via, true)),
    ]);
  });
}

/** Walk one way, plainest paths first, so that each column is met by the plainest path to it. */
function walk(dataset, column, stepsAt, farEnd) {
  const reached = new Map();
  const steps = [];
  const queues = [[[dataset, column]], [], []];
  queues.forEach((queue, level) => {
    for (const [at, name] of queue) {
      if (!reached.has(at)) reached.set(at, new Map());
      if (reached.get(at).has(name)) continue;
      reached.get(at).set(name, VIAS[level]);
      for (const step of stepsAt(at, name)) {
        const next = Math.max(level, VIAS.indexOf(step.via));
        steps.push({ ...step, via: VIAS[next] });
        queues[next].push(farEnd(step));
      }
    }
  });
  return { reached, steps };
}

/** Both ways: `reached` maps datasets to their columns' vias, nearest and plainest first. */
function pathOf(dataset, column) {
  return {
    dataset,
    column,
    upstream: walk(dataset, column, stepsInto, (step) => [step.from, step.fromColumn]),
    downstream: walk(dataset, column, stepsOutOf, (step) => [step.to, step.toColumn]),
  };
}

/** A dataset with all above and below it, nearest first. */
function family(dataset) {
  const depths = new Map([[dataset, 0]]);
  for (const side of ["parents", "children"]) {
    const found = new Map([[dataset, 0]]);
    for (const [at, depth] of found) {
      if (!depths.has(at)) depths.set(at, depth);
      for (const next of at[side]) if (!found.has(next)) found.set(next, depth + 1);
    }
  }
  return [...depths.keys()].sort((a, b) => depths.get(a) - depths.get(b));
}
