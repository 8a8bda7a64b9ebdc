// What a picture holds: a card for each dataset, the columns listed on it, and the links between.

const MOST_CARDS = 150;
const MOST_ROWS = 10;
const HEAD_HEIGHT = 52;
const ROW_HEIGHT = 24;

/** The first of `wanted` that there is room for. `focus` lists its columns, and `path` is lit.
 *  The cards named in `opened` list their columns however many there are. */
function sceneOf(wanted, focus, path, opened) {
  const lit = path ? highlightedColumns(path) : new Map();
  const shown = [...new Set([...lit.keys(), ...wanted])].slice(0, MOST_CARDS).sort((a, b) => a.id - b.id);
  const view = { focus, path, opened, drawn: new Set(shown) };
  const cards = new Map(shown.map((dataset) => [dataset, cardOf(dataset, view, lit.get(dataset))]));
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
function highlightedColumns({ upstream, downstream }) {
  const turns = [upstream, downstream].flatMap(({ reached }) =>
    [...reached].map((each, turn) => [turn, ...each]),
  );
  const lit = new Map();
  for (const [, dataset, columns] of turns.sort((a, b) => a[0] - b[0])) {
    lit.set(dataset, new Map([...columns, ...(lit.get(dataset) ?? [])]));
  }
  return lit;
}

function cardOf(dataset, { focus, path, opened, drawn }, vias = new Map()) {
  const focused = dataset === focus;
  const open = opened.has(dataset.name);
  const { rows, spare } = rowsOf(dataset, vias, focused, open);
  const note = missingInputs(dataset, drawn);
  const lines = rows.length + Math.sign(spare) + (note ? 1 : 0);
  const height = HEAD_HEIGHT + (lines ? lines * ROW_HEIGHT + 8 : 0);
  const widths = [
    widthOf(dataset.name, "600 13px") + 60,
    note ? widthOf(note, "11.5px") + 28 : 0,
    ...rows.map((name) => name.length * 7.6 + 28),
  ];
  const width = Math.round(clamp(Math.max(...widths), 156, 300));
  return { dataset, rows, spare, open, note, vias, width, height, focused, faded: path && !vias.size };
}

/** Without this, the links that are drawn would pass for all there are. */
function missingInputs({ parents }, drawn) {
  const missing = [...parents].filter((parent) => !drawn.has(parent)).length;
  if (!missing) return null;
  const part = missing < parents.size ? `${numbers.format(missing)} of ` : "";
  return `${part}${counted(parents.size, "input")} not shown`;
}

/** The columns to list, in the dataset's order. Where a path reaches all alike, a count says enough. */
function rowsOf(dataset, vias, focused, open) {
  const names = dataset.columns.map((column) => column.name);
  const reached = [...vias.keys()].filter((spot) => typeof spot === "string");
  const all = [...new Set(focused ? [...reached, ...names] : reached)];
  const alike =
    !focused && names.length > 2 && dataset.columns.every((each) => each.isKey || vias.has(each.name));
  const candidates = alike ? all.filter((name) => vias.get(name) === "value") : all;
  const few = candidates.slice(0, all.length > MOST_ROWS ? MOST_ROWS - 1 : MOST_ROWS);
  const kept = new Set(open ? all : few);
  return {
    rows: [...new Set([...names, ...kept])].filter((name) => kept.has(name)),
    spare: all.length - few.length,
  };
}

const ruler = html("canvas").getContext("2d");
const { fontFamily } = getComputedStyle(document.body);

function widthOf(text, font) {
  ruler.font = `${font} ${fontFamily}`;
  return ruler.measureText(text).width;
}

/** One link for each pair of spots, drawn as the strongest step between them. The strongest lie on top. */
function pathLinks({ upstream, downstream }, cards) {
  const links = new Map();
  const steps = [...upstream.steps, ...downstream.steps].filter(({ from, fromSpot, to }) => {
    const leadsNowhere = isJunction(fromSpot) && !from.into?.has(fromSpot);
    return from !== to && cards.has(from) && cards.has(to) && !leadsNowhere;
  });
  for (const step of steps.sort((a, b) => VIAS.indexOf(a.via) - VIAS.indexOf(b.via))) {
    const link = linkOf(
      cards.get(step.from),
      step.fromSpot,
      cards.get(step.to),
      step.toSpot,
      `via-${step.via}`,
    );
    const key = `${step.from.id} ${link.fromY} ${step.to.id} ${link.toY}`;
    if (!links.has(key)) links.set(key, link);
  }
  return [...links.values()].reverse();
}

/** A spot that is not listed on its card is drawn at the card's head. */
function linkOf(from, fromSpot, to, toSpot, kind) {
  const heightOf = (card, spot) => {
    const row = card.rows.indexOf(spot);
    return row < 0 ? HEAD_HEIGHT / 2 : HEAD_HEIGHT + 4 + (row + 0.5) * ROW_HEIGHT;
  };
  return { from, to, fromY: heightOf(from, fromSpot), toY: heightOf(to, toSpot), kind };
}
