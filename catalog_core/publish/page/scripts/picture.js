// The lineage picture. Cards are HTML, so that they are real links, over links drawn in SVG.

const VIA_LABELS = { value: "Computed from it", rows: "Decides the rows", unknown: "May be affected" };

class Picture {
  constructor({ inScrollingPage }) {
    this.world = html("div.world");
    this.caption = html("figcaption");
    const label = "Lineage picture. Arrow keys move it, plus and minus zoom, and 0 fits it.";
    this.frame = html("div.frame", { tabindex: 0, role: "group", "aria-label": label }, this.world);
    this.viewport = new Viewport(this.frame, this.world, { inScrollingPage });
    const tools = html(
      "div.tools",
      {},
      tool("minus", "Zoom out", () => this.viewport.zoom(0.8)),
      tool("plus", "Zoom in", () => this.viewport.zoom(1.25)),
      tool("fit", "Fit to the frame", () => this.viewport.fit()),
    );
    this.node = html("figure.picture", {}, this.frame, html("div.bar", {}, this.caption, tools));
  }

  /** Call it once the picture is in the page, where it has a size. */
  draw(wanted, focus, path) {
    const { cards, links } = sceneOf(wanted, focus, path);
    const bounds = layOut(cards, links);
    const inReadingOrder = [...cards].sort((a, b) => a.x - b.x || a.y - b.y);
    this.world.replaceChildren(drawLinks(links), ...inReadingOrder.map((card) => drawCard(card, path)));
    this.caption.replaceChildren(...captionOf(cards, links, wanted, focus, path));
    this.frame.style.setProperty("--needed", `${bounds.height + 2 * MARGIN}px`);
    this.viewport.start(bounds, cards.find((card) => card.focused) ?? inReadingOrder[0]);
  }
}

function captionOf(cards, links, wanted, focus, path) {
  const parts = VIAS.filter((via) => links.some((link) => link.kind === `via-${via}`)).map((via) =>
    html("span.key", {}, svg("svg", { class: `via-${via}` }, svg("path", { d: "M1 4h22" })), VIA_LABELS[via]),
  );
  if (cards.length < wanted.length) {
    const advice = focus ? "Open one to go further." : "Search or filter to see others.";
    parts.push(
      html("span", {}, `Showing ${cards.length} of ${counted(wanted.length, "dataset")}. ${advice}`),
    );
  }
  if (parts.length) return parts;
  if (path) return [`No other column is tied to ${path.column}.`];
  return [
    focus?.columns.length ? "Choose a column to light its path." : "Drag to move, and open any dataset.",
  ];
}

function drawCard({ dataset, rows, hidden, vias, x, y, width, height, focused, faded }, path) {
  const style = { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` };
  const row = (name) => {
    const chosen = focused && name === path?.column;
    return html(
      "a.row",
      {
        class: vias.has(name) && `via-${vias.get(name)}`,
        href: datasetAddress(dataset, chosen ? null : name),
        title: vias.has(name) && !chosen ? `${name}: ${VIA_LABELS[vias.get(name)].toLowerCase()}` : name,
        "aria-current": chosen,
        "data-key": `card ${dataset.id} ${name}`,
        draggable: "false",
      },
      name,
    );
  };
  const rest = rows.length ? `and ${numbers.format(hidden)} more` : `all ${counted(hidden, "column")}`;
  return html(
    "div.card",
    { class: `${focused ? "focused" : ""} ${faded ? "faded" : ""}`, style },
    html(
      "a.head",
      { href: datasetAddress(dataset), title: dataset.name, draggable: "false" },
      emblem(dataset),
      html("strong", {}, dataset.name),
      html("small", {}, [dataset.layer, dataset.type].filter(Boolean).join(" · ")),
    ),
    (rows.length || hidden) && html("div.rows", {}, rows.map(row), hidden && html("small.row", {}, rest)),
  );
}
