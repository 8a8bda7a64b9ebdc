// Showing why a dataset was found: marked words, and the columns that have a tag.

const mentions = (text, words) => words.some((word) => fold(text ?? "").includes(word));

/** The text, with `<mark>` around the words. */
function marked(text, words) {
  if (!mentions(text, words)) return text;
  const letters = [...text];
  const origins = letters.flatMap((letter, position) => Array(fold(letter).length).fill(position));
  const folded = letters.map(fold).join("");
  const lit = new Set();
  for (const word of words) {
    for (let at = folded.indexOf(word); at >= 0; at = folded.indexOf(word, at + word.length)) {
      for (const position of origins.slice(at, at + word.length)) lit.add(position);
    }
  }
  const runs = [];
  letters.forEach((letter, position) => {
    if (runs.at(-1)?.lit !== lit.has(position)) runs.push({ lit: lit.has(position), text: "" });
    runs.at(-1).text += letter;
  });
  return runs.map((run) => (run.lit ? html("mark", {}, run.text) : run.text));
}

/** For each tag that the address asks for, by search or by filter, the columns that hold or inherit it. */
function taggedColumns(dataset) {
  const { params } = currentRoute();
  const typed = parseQuery(params.get("q") ?? "").facets.filter(({ facet }) => facet === "tag");
  const wanted = new Set([...typed.map(({ value }) => value), ...params.getAll("tag").map(squashed)]);
  return [...wanted].map((tag) => {
    const same = (each) => squashed(each) === tag;
    const entries = dataset.columns.flatMap((column) => {
      if (column.tags?.some(same)) return [{ column }];
      const source = column.inherited?.find((each) => same(each.tag));
      return source ? [{ column, source }] : [];
    });
    const list = html("span.line");
    const more = paged(list, entries, (entry) => taggedColumn(dataset, entry), 12);
    return (
      entries.length &&
      html("div.line.matches.tagged", {}, `Tagged ${tagsOf(dataset).find(same)}`, list, more)
    );
  });
}

function taggedColumn(dataset, { column, source }) {
  return html(
    "span",
    {},
    html("a", { href: datasetAddress(dataset, column.name) }, column.name),
    source && ` ${source.possible ? "possibly " : ""}from ${source.dataset}.${source.column}`,
  );
}
