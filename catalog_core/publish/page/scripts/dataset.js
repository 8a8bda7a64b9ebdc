// One dataset's page.

function showDataset(main, { params }) {
  const dataset = datasetNamed.get(params.get("name"));
  if (!dataset) {
    const search = html("a", { href: address("", { q: params.get("name") ?? "" }) }, "Search for it");
    return main.replaceChildren(
      html("p.empty", {}, `This catalog has no dataset named “${params.get("name")}”. `, search),
    );
  }
  const column = params.get("column");
  const path = column != null && pathOf(dataset, column);
  const relatives = connectedTo(dataset);
  const picture = relatives.length > 1 && new Picture({ inScrollingPage: true });
  main.replaceChildren(
    html(
      "article.dataset",
      {},
      introduction(dataset),
      picture &&
        html("section.lineage", {}, html("h2", {}, "Lineage", path && chosenColumn(path)), picture.node),
      html(
        "div.halves",
        {},
        html(
          "div",
          {},
          columnSection(dataset, column),
          ruleSection(dataset),
          partitionSection(dataset),
          snippetSection(dataset),
          dataset.producers.map(producer),
          dataset.checks.map(check),
        ),
        html("aside", {}, path ? pathLists(path) : neighbourLists(dataset)),
      ),
    ),
  );
  if (picture) picture.draw(relatives, dataset, path);
  announce(path ? `The path of ${column} in ${dataset.name}` : dataset.name);
}

function introduction(dataset) {
  const count = (value) => value != null && numbers.format(value);
  const facts = [
    ["Owner", dataset.owner && html("a", { href: address("", { owner: dataset.owner }) }, dataset.owner)],
    ["Type", dataset.type],
    ["Write", dataset.write],
    ["Cursor", dataset.cursor],
    ["Tracks", dataset.track?.join(", ")],
    ["Rows", count(dataset.rows)],
    [`Partitions, by ${dataset.placeholder}`, dataset.placeholder && count(dataset.trust.partitions?.present.count ?? dataset.members)],
    ["Location", dataset.location && html("code", {}, dataset.location)],
    ["Declared in", dataset.declared && html("code", {}, dataset.declared)],
  ].filter(([, value]) => value);
  return html(
    "header",
    {},
    html(
      "div.line",
      {},
      datasetIcon(dataset),
      html("h1", {}, dataset.name),
      layerChip(dataset.layer),
      dataset.tags.map(tagChip),
    ),
    dataset.description && html("div.description", {}, prose(dataset)),
    statusLine(dataset),
    html(
      "dl.facts",
      {},
      facts.map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value))),
    ),
  );
}

function chosenColumn({ dataset, column }) {
  const attributes = { href: datasetAddress(dataset), "aria-label": `Stop following ${column}` };
  return html("a.chip.following", attributes, column, icon("close"));
}

function columnSection(dataset, chosen) {
  const count = columnCount(dataset);
  return html(
    "section",
    {},
    html("h2", {}, "Columns", count && html("span", {}, numbers.format(count))),
    dataset.columns.length
      ? columnTable(dataset, chosen)
      : html("p.quiet", {}, "None are declared or scanned."),
  );
}

function producer(transform) {
  const code = transform.python || transform.cmd;
  const kind = transform.sql ? "SQL" : transform.python ? "Python" : code ? "Command" : "Runs elsewhere";
  return html(
    "section",
    {},
    html("h2", {}, "Made by"),
    html(
      "div.panel.code",
      {},
      html(
        "header",
        {},
        html("strong", {}, transform.name),
        html("span.chip", {}, kind),
        html("small", {}, [transform.owner, transform.declared].filter(Boolean).join(" · ")),
      ),
      transform.description && prose(transform),
      transform.sql && sqlBlock(transform.sql),
      code && html("pre", { tabindex: 0 }, html("code", {}, code)),
    ),
  );
}

function check({ name, sql, severity }, position) {
  return html(
    "section",
    {},
    !position && html("h2", {}, "Checks"),
    html(
      "div.panel.code",
      {},
      html(
        "header",
        {},
        html("strong", {}, name),
        html("small", {}, `Any row is ${severity === "error" ? "an" : "a"} ${severity}`),
      ),
      sqlBlock(sql),
    ),
  );
}

function neighbourLists(dataset) {
  const neighbour = (other) =>
    html(
      "li",
      {},
      html(
        "a",
        { href: datasetAddress(other) },
        datasetIcon(other),
        html("span", {}, other.name),
        html("small", {}, other.owner),
      ),
    );
  return [
    linkList("Comes from", [...dataset.parents], neighbour),
    linkList("Feeds", [...dataset.children], neighbour),
  ];
}

function pathLists(path) {
  return [
    reachList(`${path.column} comes from`, path.upstream, path),
    reachList(`${path.column} feeds`, path.downstream, path, { owners: true }),
  ];
}
