// Filters by layer, owner, tag, state and the outcome of the rules. Within one, any chosen value will do.

const FILTERS = [
  { name: "layer", title: "Layer", of: (dataset) => (dataset.layer ? [dataset.layer] : []) },
  { name: "owner", title: "Owner", of: (dataset) => (dataset.owner ? [dataset.owner] : []) },
  { name: "tag", title: "Tag", of: tagsOf },
  { name: "state", title: "State", of: ({ trust }) => [trust.state] },
  { name: "rules", title: "Rules", of: ({ trust }) => [trust.rules?.outcome ?? "no rules"] },
];
const wide = matchMedia("(min-width: 861px)");

function filtered(hits, params, filters = FILTERS) {
  return filters.reduce((kept, filter) => {
    const chosen = params.getAll(filter.name);
    return chosen.length
      ? kept.filter((dataset) => filter.of(dataset).some((each) => chosen.includes(each)))
      : kept;
  }, hits);
}

function filterPanel(hits, route) {
  const groups = FILTERS.map((filter) => filterGroup(filter, hits, route)).filter(Boolean);
  const active = FILTERS.flatMap(({ name }) => route.params.getAll(name)).length;
  const open = wide.matches || document.querySelector(".filters")?.open;
  const query = route.params.get("q");
  return (
    groups.length &&
    html(
      "details.filters",
      { open },
      html("summary", {}, active ? `Filters (${active})` : "Filters"),
      groups,
      active && html("a.clear", { href: address(route.view, query ? { q: query } : {}) }, "Clear filters"),
    )
  );
}

/** A value's count is what choosing it would give, under the search and the other filters. */
function filterGroup(filter, hits, route) {
  filter.values ??=
    filter.name === "layer"
      ? layers
      : [...new Set(datasets.flatMap(filter.of))].sort(new Intl.Collator("en", { numeric: true }).compare);
  const counts = new Map();
  for (const dataset of filtered(
    hits,
    route.params,
    FILTERS.filter((each) => each !== filter),
  )) {
    for (const value of filter.of(dataset)) counts.set(value, (counts.get(value) ?? 0) + 1);
  }
  const chosen = route.params.getAll(filter.name);
  const all = [...new Set([...filter.values, ...chosen])];
  // A short list keeps its order. In a long one, what is chosen or would match must not be out of sight.
  const values =
    all.length <= 10 ? all : [...new Set([...chosen, ...all.filter((value) => counts.has(value))])];
  const list = html("div");
  const more = paged(list, values, (value) => filterOption(filter, value, counts.get(value) ?? 0, route), 10);
  return values.length && html("fieldset", {}, html("legend", {}, filter.title), list, more);
}

function filterOption({ name }, value, count, { view, params }) {
  const checked = params.getAll(name).includes(value);
  const change = () => {
    const others = [...params].filter(([key, each]) => key !== name || each !== value);
    location.hash = address(view, checked ? others : [...others, [name, value]]);
  };
  return html(
    "label",
    { class: !count && "none" },
    html("input", { type: "checkbox", checked, change, "data-key": `${name} ${value}` }),
    html("span.value", { title: value }, value),
    name === "layer" && html("span.dot", { class: hueOf(value) }),
    html("span.count", {}, numbers.format(count)),
  );
}
