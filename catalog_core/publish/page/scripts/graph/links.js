// Drawing links through the points that the layout gave them.

const CROWD = 8;
const CORNER = 12;

function drawLinks(links) {
  const bySpot = new Map();
  const spotOf = (link) => bucket(bySpot, `${link.from.dataset.id} ${link.fromY}`);
  for (const link of links) spotOf(link).push(link);
  const drawn = links.map((link) => drawLink(link, spotOf(link).length > CROWD));
  return svg("svg", { class: "links", "aria-hidden": "true" }, drawn);
}

function drawLink({ points, kind, from, fromY, to }, crowded) {
  const join = to.rank <= from.rank ? backward : crowded ? alongTrack : curve;
  const track = from.dataset.id + Math.round(fromY / ROW_HEIGHT);
  const pieces = [];
  for (let at = 0; at < points.length; at += 2) {
    pieces.push(`${at ? "L" : "M"}${points[at]}`, join(points[at], points[at + 1], track));
  }
  return svg(
    "g",
    { class: kind },
    svg("path", { d: pieces.join("") }),
    svg("path", { class: "tip", d: `M${points.at(-1)}l-6 -3.5v7z` }),
  );
}

function curve([x1, y1], [x2, y2]) {
  const middle = (x1 + x2) / 2;
  return `C${middle} ${y1} ${middle} ${y2} ${x2} ${y2}`;
}

/** Many curves from one spot would smear into a band, so they share an upright track instead. */
function alongTrack([x1, y1], [x2, y2], track) {
  const x = (x1 + x2) / 2 + ((track % 7) - 3) * Math.min(6, ((x2 - x1) / 2 - CORNER) / 3);
  const turn = clamp((y2 - y1) / 2, -CORNER, CORNER);
  return `H${x - CORNER}Q${x} ${y1} ${x} ${y1 + turn}V${y2 - turn}Q${x} ${y2} ${x + CORNER} ${y2}H${x2}`;
}

/** The link that closes a loop goes back over the top. */
function backward([x1, y1], [x2, y2]) {
  const top = Math.min(y1, y2) - HEAD_HEIGHT / 2 - CORNER;
  return `C${x1 + 28} ${y1} ${x1 + 28} ${top} ${x1} ${top}H${x2}C${x2 - 32} ${top} ${x2 - 32} ${y2} ${x2} ${y2}`;
}
