// Light or dark follows the system until the reader chooses.

function withStorage(use) {
  try {
    return use();
  } catch {
    return null; // A browser may refuse storage to a local file; what was to be kept then lasts for this visit.
  }
}

document.documentElement.style.colorScheme = withStorage(() => localStorage.getItem("catalog-theme")) ?? "";

document.getElementById("theme").addEventListener("click", () => {
  const { style } = document.documentElement;
  const dark = style.colorScheme
    ? style.colorScheme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
  withStorage(() => localStorage.setItem("catalog-theme", style.colorScheme));
});
