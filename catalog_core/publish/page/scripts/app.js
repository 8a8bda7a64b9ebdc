// Showing the view that the address names, and the keys that work everywhere.

const main = document.querySelector("main");
const searchBox = document.getElementById("search");
const siteTitle = document.title;
let shownPage;

function render() {
  const route = currentRoute();
  const name = route.view === "dataset" ? route.params.get("name") : null;
  const focusKey = document.activeElement.dataset.key;
  const page = `${route.view} ${name}`;
  (route.view === "dataset" ? showDataset : showMany)(main, route);
  document.title = name ? `${name} · ${siteTitle}` : siteTitle;
  updateHeader(route);
  if (page !== shownPage) scrollTo(0, 0);
  else if (route.params.has("column")) main.querySelector(".lineage")?.scrollIntoView({ block: "nearest" });
  // Redrawing removed whatever had the focus, and a keyboard would have to start again from the top.
  if (shownPage && document.activeElement === document.body) {
    const same = [...main.querySelectorAll("[data-key]")].find((node) => node.dataset.key === focusKey);
    (same ?? main).focus({ preventScroll: true });
  }
  shownPage = page;
}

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
  else history.replaceState(null, "", address(view, params));
  render();
  scrollToResults();
});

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
  if (event.key === "Escape") main.querySelector(".following")?.click();
  if (event.key === "/" && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    searchBox.focus();
    searchBox.select();
  }
});

addEventListener("hashchange", render);
wide.addEventListener("change", render);
render();
// The first search would otherwise wait for this.
for (const field of FIELDS) setTimeout(() => textsOf(field), 100);
