// Making elements. Strings become text nodes and are never parsed, so users' text stays text.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (name === "style") Object.assign(node.style, value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

/** `html("a.chip.on", {href}, "text")`. A function is a listener, and empty children are left out. */
function html(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = fill(document.createElement(tag), attributes, children);
  if (classes.length) node.classList.add(...classes);
  return node;
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function icon(name) {
  return svg("svg", { class: "icon", "aria-hidden": "true" }, svg("use", { href: `#icon-${name}` }));
}

function tool(name, label, click) {
  return html("button.tool", { type: "button", "aria-label": label, title: label, click }, icon(name));
}

/** The element with this `data-key`, which stays the same when the page is redrawn. */
const keyed = (within, key) =>
  key && [...within.querySelectorAll("[data-key]")].find((node) => node.dataset.key === key);

const numbers = new Intl.NumberFormat("en");
const counted = (count, noun) => `${numbers.format(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Tell a screen reader what has just changed. */
function announce(text) {
  document.getElementById("status").textContent = text;
}

/** Fill `list` with the first items, and return the button that adds more, if there are more. */
function paged(list, items, render, first, step = 200) {
  const button = html("button.more", { type: "button" });
  const add = (count) => {
    const nodes = items.slice(list.children.length, list.children.length + count).map((item) => render(item));
    list.append(...nodes);
    const left = items.length - list.children.length;
    button.textContent = `Show more (${numbers.format(left)} left)`;
    if (!left) button.remove();
    return nodes;
  };
  button.addEventListener("click", () => add(step)[0].querySelector("a, input")?.focus());
  add(first);
  return items.length > first && button;
}

/** The array that a map holds for a key, which starts empty. */
function bucket(map, key) {
  if (!map.has(key)) map.set(key, []);
  return map.get(key);
}
