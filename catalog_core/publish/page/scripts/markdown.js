// Descriptions. Their Markdown was parsed when the site was written, into text or [tag, attributes, ...children].

function prose({ description, prose: nodes = [["p", {}, description]] }) {
  return html("div.prose", {}, nodes.map(markdownNode));
}

function markdownNode(node) {
  if (typeof node === "string") return node;
  const [tag, attributes, ...children] = node;
  return html(tag, { ...attributes, rel: tag === "a" && "noreferrer" }, children.map(markdownNode));
}

/** Without its markup, for a list. */
function plainDescription({ description, prose: nodes }) {
  const text = (node) =>
    typeof node === "string"
      ? node
      : node.slice(2).map(text).join("") + (["a", "code", "em", "strong"].includes(node[0]) ? "" : " ");
  return nodes ? nodes.map(text).join("").trim() : description;
}
