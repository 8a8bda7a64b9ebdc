// The lineage picture. Cards are HTML, so that they are real links, over links drawn in SVG.

const VIA_LABELS = { value: "Computed from it", rows: "Decides the rows", unknown: "May be affected" };

class Picture {
  static #latest;
  opened = new Set();

  /** The one in the page, if this view has one. */
  static get shown() {
    return Picture.#latest?.node.isConnected ? Picture.#latest : null;
  }

  constructor({ inScrollingPage }) {
    this.world = html("div.world");
    this.caption = html("figcaption");
    const label = "Lineage picture. Arrow keys move it, plus and minus zoom, and 0 fits it.";
    this.frame = html("div.frame", { tabindex: 0, role: "group", "aria-label": label }, this.world);
    this.viewport = new Viewport(this.frame, this.world, { inScrollingPage });
    this.filler = tool("expand", "Fill the screen", () => this.fillScreen(!fillsScreen()));
    this.filler.setAttribute("aria-pressed", fillsScreen());
    const tools = html(
      "div.tools",
      {},
      tool("minus", "Zoom out", () => this.viewport.zoom(0.8)),
      tool("plus", "Zoom in", () => this.viewport.zoom(1.25)),
      tool("fit", "Fit to the frame", () => this.viewport.fit()),
      this.filler,
    );
    this.node = html("figure.picture", {}, this.frame, html("div.bar", {}, this.caption, tools));
    Picture.#latest = this;
  }

  /** Call it once the picture is in the page, where it has a size. */
  draw(asked, focus, path) {
    const { params } = currentRoute();
    // Alone, a match would seem to come from nowhere. The filters hold for its feeders too.
    const matches = new Set(!focus && params.get("q")?.trim() ? asked : []);
    const wanted = matches.size ? filtered(withUpstream(asked), params) : asked;
    this.subject = { wanted, focus, path, matches };
    this.redraw();
    this.viewport.start(this.first);
  }

  redraw() {
    const { wanted, focus, path, matches } = this.subject;
    const { cards, links } = sceneOf(wanted, focus, path, this.opened);
    const bounds = (this.viewport.bounds = layOut(cards, links, this.viewport.narrow));
    const inReadingOrder = [...cards].sort((a, b) => a.x - b.x || a.y - b.y);
    const drawn = inReadingOrder.map((card) => drawCard(card, this.subject, () => this.toggle(card.dataset)));
    this.world.replaceChildren(drawLinks(links), ...drawn);
    this.caption.replaceChildren(...captionOf(cards, links, this.subject));
    this.frame.style.setProperty("--needed", `${bounds.height + 2 * MARGIN}px`);
    const centre = focus ?? [...matches][0];
    this.first = cards.find((card) => card.dataset === centre) ?? inReadingOrder[0];
  }

  /** List all of a card's columns, or the first few again. The card stays where it is. */
  toggle({ id, name }) {
    const head = () => keyed(this.world, `head ${id}`);
    const before = head().getBoundingClientRect();
    if (!this.opened.delete(name)) this.opened.add(name);
    this.redraw();
    // Closing a long list from its end would leave an empty frame.
    const highest = this.opened.has(name) ? -Infinity : this.frame.getBoundingClientRect().top;
    this.viewport.pin(head(), { left: before.left, top: Math.max(before.top, highest) });
    keyed(this.world, `rest ${id}`).focus({ preventScroll: true });
  }

  /** Not the browser's full screen, which an iPhone lacks and which choosing a column would end. */
  fillScreen(on) {
    document.documentElement.classList.toggle("filled", on);
    this.filler.setAttribute("aria-pressed", on);
    this.viewport.start(this.first);
  }

  /** How the reader has left it. */
  state() {
    const { x, y, scale, bounds } = this.viewport;
    const { clientWidth: width, clientHeight: height } = this.frame;
    return { x, y, scale, bounds, width, height, opened: [...this.opened] };
  }

  reopen({ opened, height }) {
    this.opened = new Set(opened);
    if (opened.length) this.redraw();
    if (this.viewport.inScrollingPage && !fillsScreen()) this.frame.style.setProperty("--kept", `${height}px`);
  }

  /** In another frame or another drawing, the old position could show nothing at all. */
  restore(state) {
    this.reopen(state);
    const sizes = ({ width, bounds }) => `${width} ${bounds.width} ${bounds.height}`;
    if (sizes(this.state()) === sizes(state)) this.viewport.moveTo(state);
  }

  /** Where a column on a card is, for `hold` to put it there again in the picture that choosing it draws. */
  anchor(row) {
    const frameTop = this.frame.getBoundingClientRect().top;
    return { key: row.dataset.key, box: row.getBoundingClientRect(), frameTop, state: this.state() };
  }

  hold({ key, box, frameTop, state }) {
    this.reopen(state);
    if (!keyed(this.world, key)) {
      this.opened.add(this.subject.focus.name); // Once it is let go, a column may be one of the "more".
      this.redraw();
    }
    const row = keyed(this.world, key);
    if (!row) return this.viewport.start(this.first);
    scrollBy(0, this.frame.getBoundingClientRect().top - frameTop);
    this.viewport.moveTo(state);
    this.viewport.pin(row, box);
  }
}

function captionOf(cards, links, { wanted, focus, path, matches }) {
  const parts = VIAS.filter((via) => links.some((link) => link.kind === `via-${via}`)).map((via) =>
    html("span.key", {}, svg("svg", { class: `via-${via}` }, svg("path", { d: "M1 4h22" })), VIA_LABELS[via]),
  );
  if (matches.size && cards.some((card) => !matches.has(card.dataset))) {
    parts.push(html("span", {}, "Matches are outlined. The other datasets feed them."));
  }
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

function drawCard(card, { path, matches }, toggle) {
  const { dataset, rows, spare, open, note, vias, x, y, width, height, focused, faded } = card;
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
  const rest = rows.length ? `and ${numbers.format(spare)} more` : `all ${counted(spare, "column")}`;
  const opener = { "aria-expanded": String(open), "data-key": `rest ${dataset.id}`, click: toggle };
  // Its own page lists every input.
  const toInputs = { href: datasetAddress(dataset), title: `Open ${dataset.name}`, draggable: "false" };
  const lines = [
    ...rows.map(row),
    spare && html("button.row", opener, open ? "Show fewer" : rest),
    note && (focused ? html("small.row.note", {}, note) : html("a.row.note", toInputs, note)),
  ].filter(Boolean);
  const kinds = [focused && "focused", faded && "faded", matches.has(dataset) && "match"];
  return html(
    "div.card",
    { class: kinds.filter(Boolean).join(" "), style },
    html(
      "a.head",
      { href: datasetAddress(dataset), title: dataset.name, "data-key": `head ${dataset.id}`, draggable: "false" },
      datasetIcon(dataset),
      html("strong", {}, dataset.name),
      html("small", {}, [dataset.layer, dataset.type].filter(Boolean).join(" · ")),
    ),
    lines.length && html("div.rows", {}, lines),
  );
}
