// The address, and the place that the reader had reached at each step of the history.
// All that a link can share is in the address's fragment, which needs nothing of the host.
//   #/?q=price&layer=raw      #/lineage?owner=finance      #/dataset?name=sales&column=amount

function currentRoute() {
  const [, view, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  return { view, params: new URLSearchParams(query) };
}

function address(view, params) {
  const query = String(new URLSearchParams(params));
  return `#/${view}${query && "?"}${query}`;
}

function datasetAddress(dataset, column) {
  return address("dataset", column == null ? { name: dataset.name } : { name: dataset.name, column });
}

const keyed = (within, key) =>
  key && [...within.querySelectorAll("[data-key]")].find((node) => node.dataset.key === key);

// The browser would scroll before the page is drawn and its lists are open.
history.scrollRestoration = "manual";
const places = new Map();
let pressed = []; // The lists whose "Show more" was pressed, once for each press.

/** A name for this step of the history, which lasts through a reload. */
function currentStep() {
  if (!history.state?.step) history.replaceState({ step: `catalog-place-${Math.random()}` }, "");
  return history.state.step;
}

function listName(button) {
  return button.closest("section, fieldset")?.querySelector("h1, h2, legend")?.firstChild?.textContent;
}

addEventListener(
  "click",
  ({ target }) => target.matches("button.more") && pressed.push(listName(target)),
  { capture: true }, // The last press removes the button.
);

function openLists(main, names) {
  pressed = [];
  for (const name of names) {
    [...main.querySelectorAll("button.more")].find((button) => listName(button) === name)?.click();
  }
}

function placeIn(main) {
  return {
    top: scrollY,
    lists: [...pressed],
    folds: [...main.querySelectorAll("details")].map((each) => each.open),
    filtersTop: main.querySelector(".filters")?.scrollTop,
    link: [...main.querySelectorAll("a")].indexOf(document.activeElement),
    picture: Picture.shown?.state(),
  };
}

function returnTo(main, { top, lists, folds, filtersTop, link, picture }) {
  openLists(main, lists);
  main.querySelectorAll("details").forEach((each, at) => (each.open ||= folds[at]));
  if (picture) Picture.shown?.restore(picture);
  (main.querySelectorAll("a")[link] ?? main).focus({ preventScroll: true });
  main.querySelector(".filters")?.scrollTo(0, filtersTop);
  scrollTo(0, top);
}

function rememberedPlace(step) {
  return places.get(step) ?? withStorage(() => JSON.parse(sessionStorage.getItem(step)));
}

/** For a reload, or a return from another site. */
function storePlaces() {
  for (const [step, place] of places) withStorage(() => sessionStorage.setItem(step, JSON.stringify(place)));
}
