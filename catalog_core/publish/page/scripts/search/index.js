// The words of each field that terms are looked for in, as in catalog_core/search/index.py.

/** A word that no text holds. It stands around each value, so that a phrase can ask for a whole one. */
const VALUE_EDGE = "¦";

/** As the index has them: a collection's key is in no file. */
const searchedColumns = (dataset) => dataset.columns.filter((column) => !column.isKey || column.description);

const FIELDS = [
  { name: "name", weight: 12, of: (dataset) => [dataset.name] },
  { name: "column", weight: 4, of: (dataset) => searchedColumns(dataset).map((column) => column.name) },
  { name: "tag", weight: 4, of: (dataset) => [dataset, ...dataset.columns].flatMap((each) => each.tags) },
  { name: "owner", weight: 3, of: (dataset) => [dataset.owner] },
  { name: "layer", weight: 3, of: (dataset) => [dataset.layer] },
  {
    name: "description",
    weight: 2,
    of: (dataset) => [dataset, ...dataset.columns].map((each) => each.description ?? each.copied?.description),
  },
  { name: "path", weight: 1, of: (dataset) => [dataset.location] },
];

/** All datasets' words in one text, which is quick to scan, and the vocabulary with a word on each line. */
function textsOf(field) {
  if (field.texts) return field.texts;
  const [entries, known] = [[], new Set()];
  let [text, total] = ["", 0];
  for (const dataset of datasets) {
    const values = field.of(dataset).filter(Boolean);
    if (!values.length) continue;
    const words = [VALUE_EDGE, ...values.flatMap((value) => [...wordsOf(value), VALUE_EDGE])];
    const tokens = words.join(" ").split(" ");
    for (const token of tokens) known.add(token);
    text += ` ${tokens.join(" ")} \n`;
    total += tokens.length;
    entries.push({ dataset, size: tokens.length, end: text.length });
  }
  return (field.texts = {
    text,
    entries,
    usual: total / entries.length,
    known: `\n${[...known].join("\n")}\n`,
  });
}

/** BM25, with SQLite's constants, where a field holds any of the phrases. A final `*` is the rest of a word. */
function relevanceIn(field, phrases) {
  const { text, entries, usual } = textsOf(field);
  const scores = new Map();
  for (const phrase of phrases) {
    const needle = phrase.endsWith("*") ? ` ${phrase.slice(0, -1)}` : ` ${phrase} `;
    const counts = new Map();
    for (let entry = 0, at = text.indexOf(needle); at >= 0; at = text.indexOf(needle, at + 1)) {
      while (entries[entry].end <= at) entry++;
      counts.set(entries[entry], (counts.get(entries[entry]) ?? 0) + 1);
    }
    const rarity = Math.max(1e-6, Math.log((entries.length - counts.size + 0.5) / (counts.size + 0.5)));
    for (const [{ dataset, size }, count] of counts) {
      const score = (rarity * count * 2.2) / (count + 1.2 * (0.25 + (0.75 * size) / usual));
      scores.set(dataset, (scores.get(dataset) ?? 0) + score);
    }
  }
  return scores;
}
