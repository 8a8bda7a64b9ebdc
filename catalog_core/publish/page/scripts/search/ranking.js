// Scoring datasets by a query's terms, as in catalog_core/search/ranking.py. Scores are maps from datasets.

/** BM25 orders the matches in a field, and weights order the fields. */
const [BY_BM25, BY_OTHER_FIELDS] = [0.2, 0.05];

const highestOf = (scores) => [...scores].reduce((a, b) => Math.max(a, b), 0);

class Scorer {
  /** The readings that matched something. */
  used = [];

  /** Best first. A dataset that matches more of the terms always comes earlier, and ties keep the declared order. */
  ranked(terms) {
    const [totals, matched] = [new Map(), new Map()];
    for (const [dataset, score] of terms.flatMap((term) => [...this.term(term)])) {
      totals.set(dataset, (totals.get(dataset) ?? 0) + score);
      matched.set(dataset, (matched.get(dataset) ?? 0) + 1);
    }
    if (terms.length > 1) this.rewardPhrase(totals, terms.flat());
    return [...totals.keys()].sort(
      (a, b) => matched.get(b) - matched.get(a) || totals.get(b) - totals.get(a) || a.id - b.id,
    );
  }

  term(words) {
    const before = this.used.length;
    const [found, ...others] = words.map((word) => this.word(wordReadings(word)));
    if (!others.length) return found;
    for (const other of others) {
      for (const [dataset, score] of found) {
        if (other.has(dataset)) found.set(dataset, score + other.get(dataset));
        else found.delete(dataset);
      }
    }
    if (!found.size) this.used.length = before;
    // `fooBar` is also a way to type `foobar`, and a typo may be a slip of the separator or the shift key.
    const joined = words.join("");
    const whole = joined.includes(" ") ? [] : this.word(wordReadings(joined, !found.size));
    this.rewardPhrase(found, words);
    return new Map([...whole, ...found]);
  }

  /** Words count for more side by side, and a column of just that name beats them scattered anywhere. */
  rewardPhrase(scores, words) {
    if (!scores.size) return;
    const bonus = this.word(phraseReadings(words));
    const scattered = highestOf([...scores].map(([dataset, score]) => (bonus.has(dataset) ? 0 : score)));
    const columns = FIELDS.find((field) => field.name === "column");
    const exact = relevanceIn(columns, [asWholeValue(words.join(" "))]);
    for (const [dataset, score] of scores) {
      scores.set(dataset, Math.max(score, exact.has(dataset) ? scattered : 0) + (bonus.get(dataset) ?? 0));
    }
  }

  /** The best match counts, and the others a little. A rare word counts for more than a common one. */
  word(readings) {
    const best = new Map();
    for (const field of FIELDS) {
      for (const [dataset, score] of this.field(readings.filter((each) => each.field === field))) {
        const other = best.get(dataset) ?? 0;
        best.set(dataset, Math.max(score, other) + BY_OTHER_FIELDS * Math.min(score, other));
      }
    }
    const rarity = Math.log(2 + (datasets.length - best.size) / (best.size + 1));
    return new Map([...best].map(([dataset, score]) => [dataset, score * rarity]));
  }

  /** Each dataset's match under the best reading that finds it. */
  field(readings) {
    const scores = new Map();
    for (const reading of readings.sort((a, b) => a.quality - b.quality)) {
      const relevance = relevanceIn(reading.field, reading.phrases);
      if (relevance.size) this.used.push(reading);
      const [worth, most] = [reading.field.weight * reading.quality, highestOf(relevance.values())];
      for (const [dataset, each] of relevance)
        scores.set(dataset, worth * (1 - BY_BM25 + (BY_BM25 * each) / most));
    }
    return scores;
  }
}
