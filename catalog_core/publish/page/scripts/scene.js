// What a picture holds: a card for each dataset, the columns listed on it, and the links between.

const MOST_CARDS = 150;
const MOST_ROWS = 10;
const HEAD_HEIGHT = 52;
const ROW_HEIGHT = 24;

/** The first of `wanted` that there is room for. `focus` lists its columns, and `path` is lit. */
function sceneOf(wanted, focus, path) {
  const lit = path ? litColumns(path) : new Map();
  const shown = [...new Set([...lit.keys(), ...wanted])].slice(0, MOST_CARDS).sort((a, b) => a.id - b.id);
  const cards = new Map(shown.map((dataset) => [dataset, cardOf(dataset, focus, path, lit.get(dataset))]));
  const columnLinks = path ? pathLinks(path, cards) : [];
  const joined = new Set(columnLinks.map(({ from, to }) => `${from.dataset.id} ${to.dataset.id}`));
  const datasetLinks = shown.flatMap((dataset) =>
    [...dataset.parents]
      .filter((parent) => cards.has(parent) && !joined.has(`${parent.id} ${dataset.id}`))
      .map((parent) => linkOf(cards.get(parent), null, cards.get(dataset), null, path ? "faded" : "plain")),
  );
  return { cards: [...cards.values()], links: [...datasetLinks, ...columnLinks] };
}

/** The columns of both directions by dataset. They take turns, so that neither crowds the other out. */
function litColumns({ upstream, downstream }) {
  const turns = [upstream, downstream].flatMap(({ reached }) => [...reached].map((each, turn) => [turn, ...each]));
  const lit = new Map();
  for (const [, dataset, columns] of turns.sort((a, b) => a[0] - b[0])) {
    lit.set(dataset, new Map([...columns, ...(lit.get(dataset) ?? [])]));
  }
  return lit;
}

function cardOf(dataset, focus, path, vias = new Map()) {
  const names = dataset.columns.map((column) => column.name);
  const listed = new Set(dataset === focus ? [...vias.keys(), ...names] : vias.keys());
  listed.delete(null);
  const kept = new Set([...listed].slice(0, listed.size > MOST_ROWS ? MOST_ROWS - 1 : MOST_ROWS));
  const rows = [...new Set([...names, ...kept])].filter((name) => kept.has(name));
  const hidden = listed.size - rows.length;
  const height = HEAD_HEIGHT + (rows.length ? (rows.length + Math.sign(hidden)) * ROW_HEIGHT + 8 : 0);
  return { dataset, rows, hidden, vias, height, focused: dataset === focus, faded: path && !vias.size };
}

/** One link for each pair of spots, drawn as the plainest step between them. The plainest lie on top. */
function pathLinks({ upstream, downstream }, cards) {
  const links = new Map();
  const steps = [...upstream.steps, ...downstream.steps].filter(({ from, to }) => cards.has(from) && cards.has(to));
  for (const step of steps.sort((a, b) => VIAS.indexOf(a.via) - VIAS.indexOf(b.via))) {
    const toColumn = step.whole && step.via !== "value" ? null : step.toColumn;
    const link = linkOf(cards.get(step.from), step.fromColumn, cards.get(step.to), toColumn, `via-${step.via}`);
    const key = `${step.from.id} ${link.fromY} ${step.to.id} ${link.toY}`;
    if (!links.has(key)) links.set(key, link);
  }
  return [...links.values()].reverse();
}

function linkOf(from, fromColumn, to, toColumn, kind) {
  const spot = (card, column) => {
    const row = card.rows.indexOf(column);
    return row < 0 ? HEAD_HEIGHT / 2 : HEAD_HEIGHT + 4 + (row + 0.5) * ROW_HEIGHT;
  };
  return { from, to, fromY: spot(from, fromColumn), toY: spot(to, toColumn), kind };
}
