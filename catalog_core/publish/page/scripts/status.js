// A dataset's state, the outcomes of its rules and its partitions, as they were when the site was written.

const STATUS_CLASSES = { fresh: "good", held: "good", stale: "poor", missing: "poor", warned: "poor", failed: "bad" };
const times = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "long" });

const moment = (at) => html("time", { datetime: at }, times.format(new Date(at)));
const statusChip = (outcome, text = outcome) => html("span.chip.verdict", { class: STATUS_CLASSES[outcome] }, text);

function rulesChip({ outcome }) {
  return statusChip(outcome, `rules ${outcome}`);
}

/** In a list, only problems are marked. */
function warningChips({ trust: { state, rules } }) {
  const isProblem = (outcome) => ["poor", "bad"].includes(STATUS_CLASSES[outcome]);
  return [isProblem(state) && statusChip(state), isProblem(rules?.outcome) && rulesChip(rules)];
}

function statusLine({ trust: { state, why, built, scanned, rules } }) {
  return html(
    "div.line.trust",
    {},
    statusChip(state, state === "unknown" ? "freshness unknown" : state),
    rules && rulesChip(rules),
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
  const row = ([name, outcome]) => html("li", {}, html("span", {}, name), statusChip(outcome));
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
