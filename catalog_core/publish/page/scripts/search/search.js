// Answering a search as `catalog search` does: filters narrow the datasets, and terms or a regex choose and
// order them. tests/publish/test_site_search.py holds the two to the same cases.

const FACET_VALUES = {
  tag: tagsOf,
  owner: (dataset) => [dataset.owner],
  layer: (dataset) => [dataset.layer],
  column: (dataset) => searchedColumns(dataset).map((column) => column.name),
  type: (dataset) => [dataset.type, dataset.format, ...searchedColumns(dataset).map((column) => column.type)],
};

/** The datasets that match, best first, the words to highlight in them, and what to tell of how it was read. */
function search(typed) {
  const [query, scorer] = [parseQuery(typed), new Scorer()];
  const found = query.terms.length ? scorer.ranked(query.terms) : datasets;
  const hits = found.filter((dataset) => passesQuery(dataset, query));
  const lit = scorer.used.flatMap(
    (reading) => reading.lit ?? reading.phrases.flatMap((each) => each.split(/[ *]/)),
  );
  const columns = query.facets.filter(({ facet }) => facet === "column").map(({ value }) => value);
  const named = columns.length
    ? hits.flatMap(FACET_VALUES.column).filter((each) => columns.includes(squashed(each)))
    : [];
  return {
    hits,
    words: [...new Set([...lit, ...named.map(fold)])].filter((word) => word && word !== VALUE_EDGE),
    note: [...query.notes, ...(hits.length ? corrections(scorer.used) : [])].join(" "),
  };
}

function passesQuery(dataset, { pattern, facets, rows }) {
  const has = ({ facet, value }) =>
    FACET_VALUES[facet](dataset).some((each) => each && squashed(each) === value);
  // A dataset has only one owner and one layer, so two such filters mean either.
  const hasOther = ({ facet }) =>
    ["owner", "layer"].includes(facet) && facets.some((each) => each.facet === facet && has(each));
  const hasRows = ({ operator, count }) =>
    dataset.rows === count
      ? !/[<>]$/.test(operator)
      : dataset.rows != null && operator.includes(dataset.rows < count ? "<" : ">");
  return (
    (pattern?.test(dataset.name) ?? true) &&
    facets.every((each) => has(each) || hasOther(each)) &&
    rows.every(hasRows)
  );
}

/** A sentence for each word that was taken for a typo. */
function corrections(used) {
  const typos = new Map();
  for (const { typo } of used) if (typo) bucket(typos, typo.typed).push(typo);
  const list = new Intl.ListFormat("en");
  return [...typos].map(([typed, found]) => {
    const whole = found.filter((each) => each.whole);
    const meant = [...new Set((whole.length ? whole : found).flatMap((each) => each.meant))];
    const shown = meant.slice(0, 3).map((word) => `“${word}”`);
    if (meant.length > 3) shown.push(`${meant.length - 3} more`);
    return `No word starts with “${typed}”. Showing results for ${list.format(shown)}.`;
  });
}
