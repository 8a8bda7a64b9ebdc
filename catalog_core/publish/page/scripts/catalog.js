// The embedded catalog, with its positions turned into references that go both ways.

const catalog = JSON.parse(document.getElementById("catalog").textContent);

const datasets = catalog.datasets.map((entry, id) => ({
  tags: [],
  columns: [],
  checks: [],
  ...entry,
  id,
  links: catalog.links[id],
  producers: [],
  consumers: [],
  parents: new Set(),
  children: new Set(),
}));
const datasetNamed = new Map(datasets.map((dataset) => [dataset.name, dataset]));

for (const transform of catalog.transforms) {
  transform.inputs = (transform.inputs ?? []).map((id) => datasets[id]);
  transform.outputs = (transform.outputs ?? []).map((id) => datasets[id]);
  for (const input of transform.inputs) input.consumers.push(transform);
  for (const output of transform.outputs) {
    output.producers.push(transform);
    for (const input of transform.inputs) {
      output.parents.add(input);
      input.children.add(output);
    }
  }
}

/** A dataset's own tags and those of its columns, which filters treat alike. */
function tagsOf(dataset) {
  return (dataset.allTags ??= [
    ...new Set([
      ...dataset.tags,
      ...dataset.columns.flatMap((column) => [
        ...(column.tags ?? []),
        ...(column.inherited ?? []).map((each) => each.tag),
      ]),
    ]),
  ]);
}

/** As the index counts them: without a collection's key. */
const columnCount = (dataset) => dataset.columns.filter((column) => !column.isKey).length;

const layers = [...new Set(datasets.map((dataset) => dataset.layer).filter(Boolean))];
const hues = new Map(layers.map((layer, position) => [layer, `hue-${position % 6}`]));
const hueOf = (layer) => hues.get(layer) ?? "hue-none";
