// Lines to copy, which load a dataset and query it.

function snippetSection({ use }) {
  if (!use) return null;
  const lines = [copyable("Python", use.python), use.query && copyable("Shell", use.query)];
  return html("section.use", {}, html("h2", {}, "Use"), html("div.panel", {}, lines));
}

function copyable(title, text) {
  const code = html("code", {}, text);
  const click = async ({ currentTarget: button }) => {
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      // A page served without TLS has no clipboard.
      getSelection().selectAllChildren(code);
      button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
    }
    announce(button.textContent);
    setTimeout(() => (button.textContent = "Copy"), 2000);
  };
  const button = html("button", { type: "button", "aria-label": `Copy the ${title} lines`, click }, "Copy");
  return html("div.copyable", {}, html("small", {}, title), code, button);
}
