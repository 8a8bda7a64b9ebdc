// The scroll position, focus and open lists at each entry of the browser's history, to restore on Back.

// The browser would scroll before the page is drawn and its lists are open.
history.scrollRestoration = "manual";
const savedViews = new Map();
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

function viewState(main) {
  return {
    top: scrollY,
    lists: [...pressed],
    folds: [...main.querySelectorAll("details")].map((each) => each.open),
    filtersTop: main.querySelector(".filters")?.scrollTop,
    link: [...main.querySelectorAll("a")].indexOf(document.activeElement),
    picture: Picture.shown?.state(),
  };
}

function restoreView(main, { top, lists, folds, filtersTop, link, picture }) {
  openLists(main, lists);
  main.querySelectorAll("details").forEach((each, at) => (each.open ||= folds[at]));
  if (picture) Picture.shown?.restore(picture);
  (main.querySelectorAll("a")[link] ?? main).focus({ preventScroll: true });
  main.querySelector(".filters")?.scrollTo(0, filtersTop);
  scrollTo(0, top);
}

function savedView(step) {
  return savedViews.get(step) ?? withStorage(() => JSON.parse(sessionStorage.getItem(step)));
}

/** For a reload, or a return from another site. */
function storeViews() {
  for (const [step, place] of savedViews) withStorage(() => sessionStorage.setItem(step, JSON.stringify(place)));
}

function withStorage(use) {
  try {
    return use();
  } catch {
    return null; // A browser may refuse storage to a local file; what was to be kept then lasts for this visit.
  }
}
