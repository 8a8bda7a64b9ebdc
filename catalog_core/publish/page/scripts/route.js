// The page's address. All that a link can share is in its fragment, which needs nothing of the host.
//   #/?q=price&layer=raw      #/lineage?owner=finance      #/dataset?name=sales&column=amount

function currentRoute() {
  const [, view, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  return { view, params: new URLSearchParams(query) };
}

function address(view, params) {
  const query = String(new URLSearchParams(params));
  return `#/${view}${query && "?"}${query}`;
}

function datasetAddress(dataset, column) {
  return address("dataset", column == null ? { name: dataset.name } : { name: dataset.name, column });
}
