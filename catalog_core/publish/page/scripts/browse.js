// The two views of many datasets, under one search and one set of filters: a list and a picture.

function showMany(main, route) {
  const { hits, words, note } = search(route.params.get("q") ?? "");
  const kept = filtered(hits, route.params);
  const total = numbers.format(datasets.length);
  const summary = kept.length === datasets.length ? total : `${numbers.format(kept.length)} of ${total}`;
  const asPicture = route.view === "lineage";
  const content = html(
    "section",
    {},
    html("div.heading", {}, html("h1", {}, asPicture ? "Lineage" : "Datasets"), html("span", {}, summary)),
  );
  main.replaceChildren(html("div.browse", { class: asPicture && "full" }, filterPanel(hits, route), content));
  if (note) content.append(html("p.search-note", {}, note));
  announce(`${note} ${counted(kept.length, "dataset")}`.trim());
  if (!kept.length) content.append(nothingFound(route));
  else if (asPicture) showOverview(content, kept);
  else showList(content, kept, words);
}

function nothingFound({ view }) {
  if (!datasets.length) return html("p.empty", {}, "No datasets are declared yet.");
  return html("p.empty", {}, "No dataset matches. ", html("a", { href: address(view) }, "Show all"));
}

/** Where not all can be drawn, connected groups are, since the first few of a long list may share no link. */
function showOverview(content, kept) {
  const [allowed, first] = [new Set(kept), new Set()];
  for (const seed of kept) {
    if (first.size >= MOST_CARDS) break;
    if (first.has(seed) || !(seed.parents.size + seed.children.size)) continue;
    for (const relative of connectedTo(seed)) if (allowed.has(relative)) first.add(relative);
  }
  const picture = new Picture({ inScrollingPage: false });
  content.append(picture.node);
  picture.draw([...new Set([...first, ...kept])]);
}

function showList(content, kept, words) {
  const list = html("ol.results.panel");
  fill(content, {}, [list, paged(list, kept, (dataset) => result(dataset, words), 50)]);
}

function result(dataset, words) {
  const size = [
    dataset.rows != null && counted(dataset.rows, "row"),
    dataset.columns.length && counted(columnCount(dataset), "column"),
  ];
  return html(
    "li",
    {},
    datasetIcon(dataset),
    html(
      "div.about",
      {},
      html(
        "div.line",
        {},
        html("a.name", { href: datasetAddress(dataset) }, marked(dataset.name, words)),
        layerChip(dataset.layer),
        warningChips(dataset),
        tagsOf(dataset).slice(0, 6).map(tagChip),
      ),
      html("p", {}, marked(plainDescription(dataset) ?? dataset.location ?? "", words)),
      matchingColumns(dataset, words),
      taggedColumns(dataset),
    ),
    html(
      "div.aside",
      {},
      html("span.owner", {}, marked(dataset.owner ?? "", words)),
      html("span", {}, size.filter(Boolean).join(" · ") || dataset.type),
    ),
  );
}

function matchingColumns(dataset, words) {
  const said = ({ name, description, copied, tags = [], inherited = [] }) =>
    [name, description, copied?.description, ...tags, ...inherited.map((each) => each.tag)].join("\n");
  const columns = words.length ? dataset.columns.filter((column) => mentions(said(column), words)) : [];
  const link = ({ name }) => html("a", { href: datasetAddress(dataset, name) }, marked(name, words));
  const list = html("span.line");
  const more = paged(list, columns, (column) => html("span", {}, link(column)), 6);
  const label = columns.length === 1 ? "Column" : "Columns";
  return columns.length && html("div.line.matches", {}, label, list, more);
}
