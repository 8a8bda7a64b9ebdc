// Light or dark follows the system until the reader chooses.

function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null; // A browser may refuse storage to a local file; the choice then lasts for this visit.
  }
}

document.documentElement.style.colorScheme = withStorage((storage) => storage.getItem("catalog-theme")) ?? "";

document.getElementById("theme").addEventListener("click", () => {
  const { style } = document.documentElement;
  const dark = style.colorScheme
    ? style.colorScheme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
  withStorage((storage) => storage.setItem("catalog-theme", style.colorScheme));
});
