// The ways to read a query's word, as in catalog_core/search/matching.py: as it is, as part of a word, in another
// number, or with a typo. A reading is a field, a quality and the phrases to look for.

/** `whole` is a word that is all of a name, a column or a tag. */
const QUALITY = { whole: 1.25, word: 1, number: 0.9, start: 0.7, typo: 0.5, inside: 0.35 };
const SHORTEST = { start: 2, inside: 3, typo: 4, typoInStart: 6 };
const PLURALS = [
  ["", "s"],
  ["y", "ies"],
  ...["ss", "us", "x", "ch", "sh"].map((each) => [each, `${each}es`]),
];

const asWholeValue = (phrase) => `${VALUE_EDGE} ${phrase} ${VALUE_EDGE}`;
const knowsWord = (field, word) => textsOf(field).known.includes(`\n${word}\n`);

/** A typo is assumed only in a word that the catalog does not know. */
function wordReadings(word, typos = true) {
  if (UNSPACED.test(word)) return phraseReadings([word]);
  const found = FIELDS.flatMap((field) => readingsAsTyped(word, field));
  const unknown = !found.some((each) => each.phrases.length);
  if (typos && unknown && word.length >= SHORTEST.typo && !/^\p{Nd}+$/u.test(word)) {
    found.push(...readingsWithTypo(word));
  }
  for (const field of FIELDS) {
    found.push({ field, quality: QUALITY.number, phrases: cutIntoWords(word, field) });
    if (word.length >= SHORTEST.inside && ["name", "column"].includes(field.name)) {
      found.push({ field, quality: QUALITY.inside, phrases: wordsAround(word, field), lit: [word] });
    }
  }
  return found.filter((each) => each.phrases.length);
}

/** Words side by side. */
function phraseReadings(words, fields = FIELDS) {
  return fields.flatMap((field) => wholeOrPart(field, QUALITY.word, [words.join(" ")]));
}

function wholeOrPart(field, quality, phrases) {
  return [
    { field, quality: quality * QUALITY.whole, phrases: phrases.map(asWholeValue) },
    { field, quality, phrases },
  ];
}

function readingsAsTyped(word, field) {
  const known = (words) => words.filter((each) => knowsWord(field, each));
  const same = known([word]);
  const starting = word.length >= SHORTEST.start ? textsOf(field).known.split(`\n${word}`, 3).length - 1 : 0;
  return [
    ...wholeOrPart(field, QUALITY.word, same),
    ...wholeOrPart(field, QUALITY.number, known(pluralOrSingular(word))),
    { field, quality: QUALITY.start, phrases: starting > same.length ? [`${word}*`] : [] },
  ];
}

/** What the plural or the singular would be, in English. */
function pluralOrSingular(word) {
  if (!/^\p{L}+$/u.test(word)) return [];
  return PLURALS.flatMap((pair) => [pair, pair.toReversed()])
    .filter(([ending]) => word.endsWith(ending))
    .map(([ending, other]) => word.slice(0, word.length - ending.length) + other)
    .filter((each) => each.length > 2);
}

/** `orderitems` as `order items`: the word cut into known words, of which the last may go on. */
function cutIntoWords(word, field) {
  const cuts = new Map([[0, [[]]]]);
  for (let start = 0; start < word.length; start++) {
    for (let end = start + 1; cuts.has(start) && end <= word.length; end++) {
      const piece = word.slice(start, end);
      if (!textsOf(field).known.includes(`\n${piece}`)) break;
      if (end < word.length && !knowsWord(field, piece)) continue;
      for (const head of cuts.get(start).slice(0, 4)) bucket(cuts, end).push([...head, piece]);
    }
  }
  return (cuts.get(word.length) ?? [])
    .filter((pieces) => pieces.length > 1)
    .map((pieces) => pieces.join(" ") + (pieces.at(-1).length >= SHORTEST.inside ? "*" : ""));
}

/** The words that hold it after their first letter, each as far as it reaches. */
function wordsAround(word, field) {
  const [{ known }, found] = [textsOf(field), new Set()];
  for (let at = known.indexOf(word); at >= 0; at = known.indexOf(word, at + 1)) {
    const head = known.slice(known.lastIndexOf("\n", at) + 1, at);
    if (head) found.add(`${head}${word}*`);
  }
  return [...found];
}

/** The words that are one letter or one swap away; for a long word, those that start so too. */
function readingsWithTypo(word) {
  // A word holds only letters and digits, so none of it means anything to a regex.
  const variants = [...word].flatMap((letter, at, letters) => {
    const [before, next, after] = [
      letters.slice(0, at).join(""),
      letters[at + 1] ?? "",
      letters.slice(at + 2).join(""),
    ];
    return [`.?${next}`, `.${letter}${next}`, next + letter].map((middle) => before + middle + after);
  });
  const any = variants.sort((a, b) => b.length - a.length || (a < b ? -1 : 1)).join("|");
  return FIELDS.flatMap((field) => {
    const all = (source) => [...textsOf(field).known.matchAll(new RegExp(source, "gu"))];
    const near = all(`\n((?:${any})s?)(?=\n)`).map((found) => found[1]);
    const starts = word.length >= SHORTEST.typoInStart ? all(`\n(${any}).*`) : [];
    const phrases = [...new Set(starts.map((found) => `${found[1]}*`))];
    const meant = near.length ? near : starts.map((found) => found[0].trim());
    return [
      ...wholeOrPart(field, QUALITY.typo, near),
      { field, quality: QUALITY.typo * QUALITY.start, phrases },
    ].map((reading) => ({ ...reading, typo: { typed: word, meant, whole: near.length > 0 } }));
  });
}
