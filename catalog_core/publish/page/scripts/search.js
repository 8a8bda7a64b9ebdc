// Ranked terms. Every term must match; one that matches nothing anywhere is forgiven a typo.

const fold = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

const FIELDS = [
  { name: "name", weight: 16, of: (dataset) => [dataset.name] },
  { name: "column", weight: 6, of: (dataset) => dataset.columns.map((column) => column.name) },
  { name: "tag", weight: 5, of: tagsOf },
  { name: "owner", weight: 4, of: (dataset) => [dataset.owner] },
  { name: "layer", weight: 4, of: (dataset) => [dataset.layer] },
  {
    name: "description",
    weight: 3,
    of: (dataset) => [dataset, ...dataset.columns].map((each) => each.description),
  },
  { name: "type", weight: 1, of: (dataset) => [dataset, ...dataset.columns].map((each) => each.type) },
  { name: "path", weight: 1, of: (dataset) => [dataset.location] },
];

/** One folded string for each dataset, with a line break on both sides of each value. */
function textsOf(field) {
  return (field.texts ??= datasets.map((dataset) => fold(`\n${field.of(dataset).join("\n")}\n`)));
}

/** The fields to look in and the spellings to look for. `tag:pii` looks in one field only. */
function parseTerm(typed) {
  const field = FIELDS.find(({ name }) => typed.startsWith(`${name}:`));
  const word = field ? typed.slice(field.name.length + 1) : typed;
  const fields = field ? [field] : FIELDS;
  const occurs = fields.some((each) => textsOf(each).some((text) => text.includes(word)));
  return { fields, words: occurs ? [word] : nearWords(word) };
}

let vocabulary;

function nearWords(word) {
  if (word.length < 4) return [];
  vocabulary ??= [
    ...new Set(
      FIELDS.flatMap(
        (field) =>
          textsOf(field)
            .join("")
            .match(/\p{L}{3,}/gu) ?? [],
      ),
    ),
  ];
  return vocabulary.filter((known) => oneTypoApart(word, known));
}

function oneTypoApart(a, b) {
  if (Math.abs(a.length - b.length) > 1) return false;
  let at = 0;
  while (at < a.length && a[at] === b[at]) at++;
  const restAgrees = (skipA, skipB) => a.slice(at + skipA) === b.slice(at + skipB);
  const swapped = a[at] === b[at + 1] && a[at + 1] === b[at] && restAgrees(2, 2);
  return swapped || restAgrees(1, 1) || restAgrees(1, 0) || restAgrees(0, 1);
}

/** The best field counts. A whole value beats its start, that beats its middle, and a short text a long one. */
function scoreTerm({ fields, words }, dataset) {
  let score = 0;
  for (const field of fields) {
    const text = textsOf(field)[dataset.id];
    const word = words.find((each) => text.includes(each));
    if (word === undefined) continue;
    const fit = text.includes(`\n${word}\n`) ? 3 : text.includes(`\n${word}`) ? 1.5 : 1;
    score = Math.max(score, field.weight * (fit + word.length / text.length));
  }
  return score;
}

/** The datasets that match, best first, and the words to highlight in them. */
function search(query) {
  const terms = fold(query).split(/\s+/).filter(Boolean).map(parseTerm);
  if (!terms.length) return { hits: datasets, words: [] };
  const scored = [];
  for (const dataset of datasets) {
    const scores = terms.map((term) => scoreTerm(term, dataset));
    if (scores.every(Boolean)) scored.push({ dataset, score: scores.reduce((a, b) => a + b) });
  }
  return {
    hits: scored.sort((a, b) => b.score - a.score).map((each) => each.dataset),
    words: terms.flatMap((term) => term.words).filter(Boolean),
  };
}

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
