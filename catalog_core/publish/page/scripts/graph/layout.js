// Cards in columns from left to right. A link that skips columns gets a lane through each,
// so that it never runs beneath a card.

const COLUMN_GAP = 72;
const NARROW_COLUMN_GAP = 44;
const CARD_GAP = 22;
const LANE_GAP = 12;
const SWEEPS = 6;

/** Give cards `x` and `y`, and links the `points` to pass. A link has `from`, `to`, `fromY` and `toY`. */
function layOut(cards, links, narrow) {
  rank(cards, links);
  const columns = new Map();
  for (const card of cards) bucket(columns, card.rank).push(Object.assign(card, { ties: [] }));
  for (const link of links) addLanes(link, columns);
  const ordered = [...columns.keys()].sort((a, b) => a - b).map((key) => columns.get(key));
  for (const column of ordered) stack(column, () => 0);
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const column of sweep % 2 ? [...ordered].reverse() : ordered) align(column, sweep);
  }
  spread(ordered, narrow ? NARROW_COLUMN_GAP : COLUMN_GAP);
  for (const link of links) link.points = pointsOf(link);
  return boundsOf(ordered.flat());
}

/** Each card stands right of all its parents. The link that would close a loop is left out of that. */
function rank(cards, links) {
  const [parents, children] = [new Map(), new Map()];
  for (const { from, to } of links) {
    bucket(parents, to).push(from);
    bucket(children, from).push(to);
  }
  const visit = (card) => {
    if (card.rank === undefined) {
      card.rank = -1;
      card.rank = bucket(parents, card).reduce((most, parent) => Math.max(most, visit(parent)), -1) + 1;
    }
    return card.rank;
  };
  cards.forEach(visit);
  // A source stands just before its first use, which spares it a long lane.
  for (const card of cards.filter((each) => !parents.get(each).length && children.has(each))) {
    card.rank = children.get(card).reduce((least, child) => Math.min(least, child.rank), Infinity) - 1;
  }
}

/** Links that leave from one spot share their lanes. */
function addLanes(link, columns) {
  const shared = bucket((link.from.lanes ??= new Map()), link.fromY);
  const count = link.to.rank - link.from.rank - 1;
  const lastStop = (length) => (length ? [shared[length - 1], 0] : [link.from, link.fromY]);
  while (shared.length < count) {
    const lane = { rank: link.from.rank + shared.length + 1, width: 0, height: 0, ties: [] };
    tie(...lastStop(shared.length), lane, 0);
    bucket(columns, lane.rank).push(lane);
    shared.push(lane);
  }
  link.lanes = shared.slice(0, Math.max(count, 0));
  if (count >= 0) tie(...lastStop(count), link.to, link.toY);
}

function tie(left, leftY, right, rightY) {
  left.ties.push({ other: right, offset: rightY - leftY });
  right.ties.push({ other: left, offset: leftY - rightY });
}

/** Move each item level with what it is tied to: on the side the sweep comes from, and at last on both. */
function align(column, sweep) {
  const side = sweep >= SWEEPS - 2 ? 0 : sweep % 2 ? 1 : -1;
  const targets = new Map();
  for (const item of column) {
    const ties = item.ties.filter(({ other }) => !side || other.rank - item.rank === side);
    const sum = ties.reduce((total, { other, offset }) => total + other.y + offset, 0);
    targets.set(item, ties.length ? sum / ties.length : item.y);
  }
  const middle = (item) => targets.get(item) + item.height / 2;
  column.sort((a, b) => middle(a) - middle(b));
  stack(column, (item) => targets.get(item));
}

/** Place items in order, as near their targets as can be: those that would overlap move as one block. */
function stack(column, target) {
  const blocks = [];
  let used = 0;
  column.forEach((item, position) => {
    const above = column[position - 1];
    if (above) used += above.height + (above.height || item.height ? CARD_GAP : LANE_GAP);
    item.y = used;
    const block = { sum: target(item) - used, count: 1 };
    while (blocks.length && blocks.at(-1).sum / blocks.at(-1).count > block.sum / block.count) {
      const { sum, count } = blocks.pop();
      Object.assign(block, { sum: block.sum + sum, count: block.count + count });
    }
    blocks.push(block);
  });
  const shifts = blocks.flatMap(({ sum, count }) => Array(count).fill(Math.round(sum / count)));
  column.forEach((item, position) => (item.y += shifts[position]));
}

/** A column is as wide as its widest card. */
function spread(columns, gap) {
  let x = 0;
  for (const column of columns) {
    const width = column.reduce((most, item) => Math.max(most, item.width), 0);
    for (const item of column) Object.assign(item, { x, width });
    x += width + gap;
  }
}

/** Pairs of points: the link curves within a pair, and runs level from one pair to the next. */
function pointsOf({ from, to, fromY, toY, lanes }) {
  return [
    [from.x + from.width, from.y + fromY],
    ...lanes.flatMap((lane) => [
      [lane.x, lane.y],
      [lane.x + lane.width, lane.y],
    ]),
    [to.x, to.y + toY],
  ];
}

function boundsOf(items) {
  const extreme = (pick, of) => items.map(of).reduce((a, b) => pick(a, b));
  const [x, y] = [extreme(Math.min, (item) => item.x), extreme(Math.min, (item) => item.y)];
  const width = extreme(Math.max, (item) => item.x + item.width) - x;
  return { x, y, width, height: extreme(Math.max, (item) => item.y + item.height) - y };
}
