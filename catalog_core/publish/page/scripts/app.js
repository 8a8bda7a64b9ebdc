// Showing the view that the address names, and the keys that work everywhere.

const main = document.querySelector("main");
const searchBox = document.getElementById("search");
const siteTitle = document.title;
let shownPage;
let shownStep;
let anchor;

function render() {
  const route = currentRoute();
  const name = route.view === "dataset" ? route.params.get("name") : null;
  const focusKey = document.activeElement.dataset.key;
  const typing = document.activeElement === searchBox;
  const page = `${route.view} ${name}`;
  const [step, left, held] = [currentStep(), viewState(main), anchor];
  if (shownStep) savedViews.set(shownStep, left);
  const place = step !== shownStep && savedView(step);
  [pressed, anchor] = [[], null];

  (route.view === "dataset" ? showDataset : showMany)(main, route);
  if (name != null) noteUnknownColumn(datasetNamed.get(name), route.params.get("column"));
  if (!Picture.shown) document.documentElement.classList.remove("filled");
  document.title = name ? `${name} · ${siteTitle}` : siteTitle;
  updateHeader(route);

  if (place) restoreView(main, place);
  else {
    if (page === shownPage && !typing) openLists(main, left.lists);
    scrollTo(0, page === shownPage ? left.top : 0);
    if (held && Picture.shown) Picture.shown.hold(held);
    else if (page === shownPage && route.params.has("column")) {
      main.querySelector(".lineage")?.scrollIntoView({ block: "nearest" });
    }
    if (shownPage && !typing) refocus(focusKey);
  }
  [shownPage, shownStep] = [page, step];
}

/** Redrawing removed whatever had the focus, and a keyboard would have to start again from the top. */
function refocus(key) {
  if (document.activeElement.closest(".top")) return;
  const same = keyed(main, key);
  (same || main).focus({ preventScroll: true });
  if (same && same.matches(":focus-visible")) same.scrollIntoView({ block: "nearest" });
}

/** An old link must not pass for a column that nothing depends on. */
function noteUnknownColumn(dataset, column) {
  if (!dataset || column == null || isKnownColumn(dataset, column)) return;
  const text = dataset.columns.length
    ? `${dataset.name} has no column named “${column}”.`
    : `The columns of ${dataset.name} are not known, so “${column}” cannot be followed.`;
  const alike = dataset.columns.find(({ name }) => name.toLowerCase() === column.toLowerCase());
  const offer = alike
    ? html("a", { href: datasetAddress(dataset, alike.name) }, `Follow ${alike.name}`)
    : html("a", { href: address("", { q: column }) }, "Search for it");
  main.querySelector(".dataset").prepend(html("p.unknown-column", {}, text, " ", offer));
  announce(text);
}

main.addEventListener("click", (event) => {
  const row = event.target.closest(".card a.row[data-key]");
  const elsewhere = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
  if (row && !elsewhere) anchor = Picture.shown.anchor(row);
});

function updateHeader({ view, params }) {
  const kept = view === "dataset" ? new URLSearchParams() : params;
  if (searchBox.value !== (kept.get("q") ?? "")) searchBox.value = kept.get("q") ?? "";
  for (const [id, target] of [
    ["to-list", ""],
    ["to-lineage", "lineage"],
  ]) {
    const current = (view === "lineage") === (target === "lineage");
    fill(document.getElementById(id), { href: address(target, kept), "aria-current": String(current) }, []);
  }
}

/** A search is one step in the history, however many letters it has. */
searchBox.addEventListener("input", () => {
  const { view, params } = currentRoute();
  if (searchBox.value) params.set("q", searchBox.value);
  else params.delete("q");
  if (view === "dataset") history.pushState(null, "", address("", { q: searchBox.value }));
  else history.replaceState(history.state, "", address(view, params));
  render();
  scrollToResults();
});

/** The search box stays in view while the page scrolls, so the best hits may be far above it. */
function scrollToResults() {
  // On a narrow screen, open filters stand between the box and the results.
  if (!wide.matches) document.querySelector(".filters")?.removeAttribute("open");
  scrollTo(0, 0);
}

searchBox.form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (searchBox.value) main.querySelector(".results .name")?.click();
  searchBox.blur();
});

function moveThroughResults(event) {
  const stops = [searchBox, ...main.querySelectorAll(".results .name")];
  const at = stops.indexOf(event.target);
  if (at < 0) return;
  event.preventDefault();
  stops[at + (event.key === "ArrowDown" ? 1 : -1)]?.focus();
}

addEventListener("keydown", (event) => {
  if (event.key === "ArrowDown" || event.key === "ArrowUp") moveThroughResults(event);
  if (event.target === searchBox) return;
  if (event.key === "Escape") {
    if (fillsScreen()) Picture.shown.fillScreen(false);
    else main.querySelector(".following")?.click();
  }
  if (event.key === "/" && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    if (fillsScreen()) Picture.shown.fillScreen(false);
    searchBox.focus();
    searchBox.select();
  }
});

addEventListener("hashchange", render);
addEventListener("pagehide", () => {
  savedViews.set(shownStep, viewState(main));
  storeViews();
});
wide.addEventListener("change", render);
render();
// The first search would otherwise wait for this.
for (const field of FIELDS) setTimeout(() => textsOf(field), 100);
