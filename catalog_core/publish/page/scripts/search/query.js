// A search taken apart into filters and words, as in catalog_core/search/query.py.

const QUERY_FILTER =
  /(?<!\S)(?:(tag|owner|layer|column|type):\s*(?:"([^"]*)"|'([^']*)'|(\S*))|rows\s*([<>]=?|==?|:[<>]?=?)\s*(\S*))/gi;
const FILLER = new Set("a an and are by for from in is of on per the to what where which with".split(" "));
// They say nothing of the data in a question. In a list of keywords, one is more likely a name.
const QUESTION_WORDS = new Set(
  `a about all also an and any are as at be been both but by can could did do does each either every
  find for from get give had has have how i if in into is it its least less list many me more most
  much my no not of on or our per please return s show should than that the their them there these
  they this those to us was we were what when where whether which who whom whose why will with would
  you`.split(/\s+/),
);
const [MOST_WORDS, MOST_WORDS_ASKED, LONGEST_WORD, SHORTEST_SENTENCE] = [32, 128, 100, 4];

const hasSeveralWords = (text) => text.split(/\s+/).filter((each) => /[\p{L}\p{N}_]/u.test(each)).length > 1;

function isQuestion(text) {
  const typed = text.toLowerCase().split(/\s+/);
  return (
    /^(how|what|when|where|which|who|whose|why)\b\S*\s/i.test(text) ||
    (hasSeveralWords(text) && text.endsWith("?")) ||
    (typed.length >= SHORTEST_SENTENCE && typed.some((word) => QUESTION_WORDS.has(word)))
  );
}

/** It has terms or a pattern for names, or neither. A filter that is half typed is left out, with a note. */
function parseQuery(typed) {
  const query = { terms: [], pattern: null, facets: [], rows: [], notes: [] };
  for (const [, facet, double, single, bare, operator, count] of typed.matchAll(QUERY_FILTER)) {
    const value = double || single || bare;
    if (facet && value) query.facets.push({ facet: facet.toLowerCase(), value: squashed(value) });
    else if (facet) query.notes.push(`The filter ${facet}: has no value. Write it as ${facet}:NAME.`);
    else if (rowCount(count) != null) query.rows.push({ operator, count: rowCount(count) });
    else query.notes.push("Rows are compared with a number, as in rows>1000 or rows<=2.5m.");
  }
  const text = typed.replace(QUERY_FILTER, "").trim();
  if (!hasSeveralWords(text) && /[\^$*+?[\]()|\\]/.test(text)) query.pattern = namePattern(text, query.notes);
  else query.terms = termsOf(text, query.notes);
  // A text of signs alone, such as `%`, has no words, and is looked for in names as it is.
  if (text && !query.terms.length) query.pattern ??= { test: (name) => name.includes(text) };
  return query;
}

function rowCount(text) {
  const [, digits, scale] = text.toLowerCase().match(/^(\d[\d,_]*(?:\.\d+)?(?:e\d+)?)([kmb])?$/) ?? [];
  if (!digits) return null;
  return Number((digits.replace(/[,_]/g, "") * ({ k: 1e3, m: 1e6, b: 1e9 }[scale] ?? 1)).toFixed(3));
}

/** A page cannot stop a regex that backtracks without end, so it runs none that might. */
function namePattern(source, notes) {
  if (/\)[*+{]/.test(source) || source.match(/[*+?{]/g)?.length > 4) {
    notes.push("This regex repeats too much for the site. Use catalog search.");
    return null;
  }
  try {
    return new RegExp(source, "i");
  } catch {
    notes.push(`${source} is not a valid regex.`);
    return null;
  }
}

/** A term is what stands between spaces or in quotes. It matches where all of its words do. */
function termsOf(text, notes) {
  const typed = (text.match(/"[^"]*"|\S+/g) ?? []).map(wordsOf).filter((term) => term.length);
  const terms = [...new Map(typed.map((term) => [term.join(), term])).values()];
  const most = isQuestion(text) ? MOST_WORDS_ASKED : MOST_WORDS;
  if (terms.flat().length > most || terms.flat().some((word) => word.length > LONGEST_WORD)) {
    notes.push(`A search takes at most ${most} words of ${LONGEST_WORD} characters.`);
    return [];
  }
  const keywords = isQuestion(text)
    ? [...new Set(terms.flat())].filter((word) => !QUESTION_WORDS.has(word)).map((word) => [word])
    : terms.filter((term) => !FILLER.has(term.join(" ")));
  return keywords.length ? keywords : terms;
}
