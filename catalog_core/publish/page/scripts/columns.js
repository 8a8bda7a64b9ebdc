// A dataset's table of columns, and the chosen column's path in words.

function columnTable(dataset, chosen) {
  const body = html("tbody");
  const first = Math.max(100, dataset.columns.findIndex((column) => column.name === chosen) + 1);
  const more = paged(
    body,
    dataset.columns,
    (column) => columnRow(dataset, column, column.name === chosen),
    first,
  );
  const titles = ["Name", "Type", "About", "Empty"].map((title) => html("th", { scope: "col" }, title));
  return html(
    "div.panel",
    {},
    html("table.columns", {}, html("thead", {}, html("tr", {}, titles)), body),
    more,
  );
}

function columnRow(dataset, column, chosen) {
  const { name, type, description, nulls, references, tags = [], inherited = [], rules = [] } = column;
  const link = {
    href: datasetAddress(dataset, chosen ? null : name),
    "aria-current": chosen,
    "data-key": `column ${name}`,
  };
  return html(
    "tr",
    { class: chosen && "chosen" },
    html("th", { scope: "row" }, html("a", link, name)),
    html("td.type", {}, type),
    html(
      "td.about",
      {},
      description && prose(column),
      column.copied && [prose(column.copied), html("small", {}, `Described in ${column.copied.from}`)],
      html(
        "div.line",
        {},
        tags.map(tagChip),
        inherited.map(inheritedTag),
        rules.map((rule) => html("span.rule", {}, rule)),
        references && html("span.rule", {}, "refers to ", columnLink(...references)),
        referrers(dataset, name).map((each) => html("span.rule", {}, "referred to by ", columnLink(...each))),
      ),
    ),
    html(
      "td.nulls",
      { title: nulls && counted(nulls, "empty cell") },
      nulls != null && share(nulls, dataset.rows),
    ),
  );
}

/** The datasets and columns whose `references` name this column. */
function referrers(dataset, name) {
  dataset.referrers ??= datasets.flatMap((other) =>
    other.columns
      .filter(({ references }) => references?.[0] === dataset.name)
      .map((column) => ({ to: column.references[1].toLowerCase(), from: [other.name, column.name] })),
  );
  return dataset.referrers.filter(({ to }) => to === name.toLowerCase()).map(({ from }) => from);
}

function inheritedTag({ tag, dataset, column, possible }) {
  return html(
    "span.inherited",
    {},
    tagChip(tag),
    possible ? " possibly, from " : " from ",
    columnLink(dataset, column),
  );
}

/** A percentage that rounding never turns into none or all. */
function share(part, whole) {
  if (!part) return "0%";
  const percent = (100 * part) / whole;
  return percent < 1 ? "<1%" : percent > 99 && part < whole ? ">99%" : `${Math.round(percent)}%`;
}

/** All that the path reaches on one side, however little of it the picture has room for. */
function reachList(title, { reached }, path, { owners } = {}) {
  const entries = [...reached].flatMap(([dataset, vias]) =>
    [...vias]
      .filter(([column]) => !isJunction(column) && (dataset !== path.dataset || column !== path.column))
      .map(([column, via]) => ({ dataset, column, via })),
  );
  entries.sort((a, b) => VIAS.indexOf(a.via) - VIAS.indexOf(b.via));
  return linkList(title, entries, ({ dataset, column, via }) =>
    html(
      "li",
      {},
      html(
        "a",
        { href: datasetAddress(dataset, column) },
        datasetIcon(dataset),
        html(
          "span",
          {},
          dataset.name,
          column != null && html("b", {}, `.${column}`),
          owners && dataset.owner && html("small.owner", { title: "Owner" }, dataset.owner),
        ),
        html("small", { class: `via-${via}`, title: VIA_LABELS[via] }, via),
      ),
    ),
  );
}

function linkList(title, items, render) {
  const list = html("ul.neighbours");
  const more = paged(list, items, render, 8);
  return html(
    "section",
    {},
    html("h2", {}, title, html("span", {}, numbers.format(items.length))),
    items.length ? html("div.panel", {}, list, more) : html("p.quiet", {}, "Nothing in this catalog."),
  );
}
