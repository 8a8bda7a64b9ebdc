// Whether to trust a dataset: its state, its rules and its partitions, as they were when the site was written.

const TONES = { fresh: "good", held: "good", stale: "poor", missing: "poor", warned: "poor", failed: "bad" };
const times = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "long" });

const moment = (at) => html("time", { datetime: at }, times.format(new Date(at)));
const verdict = (outcome, text = outcome) => html("span.chip.verdict", { class: TONES[outcome] }, text);

function rulesVerdict({ outcome }) {
  return verdict(outcome, `rules ${outcome}`);
}

/** In a list, only what calls for care is marked. */
function warningChips({ trust: { state, rules } }) {
  const isAmiss = (outcome) => ["poor", "bad"].includes(TONES[outcome]);
  return [isAmiss(state) && verdict(state), isAmiss(rules?.outcome) && rulesVerdict(rules)];
}

function trustLine({ trust: { state, why, built, scanned, rules } }) {
  return html(
    "div.line.trust",
    {},
    verdict(state, state === "unknown" ? "freshness unknown" : state),
    rules && rulesVerdict(rules),
    html("span", {}, why),
    built && html("span.quiet", {}, "Built ", moment(built), "."),
    scanned && html("span.quiet", {}, "Scanned ", moment(scanned), "."),
    !built && !scanned && html("span.quiet", {}, "No time of a build or scan is known."),
  );
}

function ruleSection({ trust: { rules } }) {
  if (!rules) return null;
  const rank = ([, outcome]) => ["warned", "failed"].indexOf(outcome);
  const list = html("ul");
  const row = ([name, outcome]) => html("li", {}, html("span", {}, name), verdict(outcome));
  const worstFirst = rules.each.toSorted((a, b) => rank(b) - rank(a));
  const more = paged(list, worstFirst, row, 12);
  const tested = rules.tested && html("span", {}, `Tested by ${rules.by}, `, moment(rules.tested));
  return html("section.outcomes", {}, html("h2", {}, "Rules", tested), html("div.panel", {}, list, more));
}

function partitionSection({ trust: { partitions } }) {
  if (!partitions) return null;
  const group = (title, { count, keys }) =>
    count &&
    html(
      "div.line",
      {},
      `${counted(count, "partition")} ${title}`,
      keys.map((key) => html("code.chip", {}, key)),
      count > keys.length &&
        html("span.quiet", {}, keys.length ? `and ${count - keys.length} more` : "(keys not listed)"),
    );
  return html(
    "section.partitions",
    {},
    html("h2", {}, "Partitions"),
    group("with data", partitions.present),
    group("expected, without data", partitions.absent),
  );
}

function siteFooter({ at, commit, changed }) {
  const source = commit && [" from commit ", html("code", {}, commit), changed && ", with uncommitted changes"];
  return html("footer.written", {}, "Written ", moment(at), source, ". States are as of then.");
}

document.querySelector("main").after(siteFooter(catalog.written));
