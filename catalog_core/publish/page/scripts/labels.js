// The small pieces that stand for a dataset, a layer or a tag wherever they appear.

function datasetIcon(dataset) {
  const plain = dataset.columns.length ? "table" : "object";
  const kind = dataset.type === "external" ? "external" : dataset.placeholder ? "collection" : plain;
  return html("span.emblem", { class: hueOf(dataset.layer) }, icon(kind));
}

function layerChip(layer) {
  return (
    layer &&
    html("a.chip.layer", { class: hueOf(layer), href: address("", { layer }), title: "Layer" }, layer)
  );
}

function tagChip(tag) {
  return html("a.chip", { href: address("", { tag }), title: "Tag" }, tag);
}

function columnLink(name, column) {
  const [dataset, label] = [datasetNamed.get(name), `${name}.${column}`];
  return dataset ? html("a", { href: datasetAddress(dataset, column) }, label) : label;
}
