// Light or dark follows the system until the reader chooses.

document.documentElement.style.colorScheme = withStorage(() => localStorage.getItem("catalog-theme")) ?? "";

document.getElementById("theme").addEventListener("click", () => {
  const { style } = document.documentElement;
  const dark = style.colorScheme
    ? style.colorScheme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
  withStorage(() => localStorage.setItem("catalog-theme", style.colorScheme));
});
