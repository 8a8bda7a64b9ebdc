// What a column comes from and what it feeds.
// Links join spots. A spot is a column's name, null for the columns that are not known, or a number
// for a junction, where links that concern a whole dataset gather.

const VIAS = ["value", "rows", "unknown"]; // A path is as the last of these that any of its steps is.

const isJunction = (spot) => typeof spot === "number";

let indexed = false;

/** Give each dataset its steps, `into` and `outOf` each spot. Only choosing a column needs them. */
function indexSteps() {
  if (indexed) return;
  indexed = true;
  for (const to of datasets) {
    for (const [toSpot, id, fromSpot, level] of to.links) {
      const step = { from: datasets[id], fromSpot, to, toSpot, level };
      bucket((to.into ??= new Map()), toSpot).push(step);
      bucket((step.from.outOf ??= new Map()), fromSpot).push(step);
    }
  }
}

/** Walk one way, strongest paths first, so that each column is met by the strongest path to it. */
function walk(dataset, column, stepsAt, farEnd) {
  const reached = new Map();
  const steps = [];
  const queues = [[[dataset, column]], [], []];
  queues.forEach((queue, level) => {
    for (const [at, name] of queue) {
      if (!reached.has(at)) reached.set(at, new Map());
      if (reached.get(at).has(name)) continue;
      reached.get(at).set(name, VIAS[level]);
      for (const step of stepsAt(at)?.get(name) ?? []) {
        const next = Math.max(level, step.level);
        steps.push({ ...step, via: VIAS[next] });
        queues[next].push(farEnd(step));
      }
    }
  });
  return { reached, steps };
}

/** A query may name a column that its input neither declares nor was scanned for. */
function isKnownColumn(dataset, name) {
  indexSteps();
  const listed = dataset.columns.some((each) => each.name === name);
  return listed || dataset.into?.has(name) || dataset.outOf?.has(name);
}

/** Both ways: `reached` maps datasets to their spots' vias, nearest and strongest first. Null for no such column. */
function pathOf(dataset, column) {
  if (!isKnownColumn(dataset, column)) return null;
  return {
    dataset,
    column,
    upstream: walk(
      dataset,
      column,
      (at) => at.into,
      (step) => [step.from, step.fromSpot],
    ),
    downstream: walk(
      dataset,
      column,
      (at) => at.outOf,
      (step) => [step.to, step.toSpot],
    ),
  };
}

/** A dataset with all above and below it, nearest first. */
function connectedTo(dataset) {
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

/** Some datasets, and then all that feeds them, nearest first. */
function withUpstream(some) {
  const found = new Set(some);
  for (const at of found) for (const parent of at.parents) found.add(parent);
  return [...found];
}
