// Builds elements. A string only ever becomes a text node, so users' text stays text.

const SVG = "http://www.w3.org/2000/svg";

const isShown = (value) => value !== null && value !== undefined && value !== false;

/** Replaces a node's children. Arrays are flattened; null, undefined and false are left out. */
export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(isShown));
  return node;
}

function dress(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") node.addEventListener(name.slice("on".length), value);
    else if (isShown(value)) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, children);
}

/** `selector` is a tag and its classes, as in "p.note". Functions, such as onclick, are listeners. */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".").filter(Boolean);
  const node = document.createElement(tag);
  node.classList.add(...classes);
  return dress(node, attributes, children);
}

export const svg = (tag, attributes, ...children) =>
  dress(document.createElementNS(SVG, tag), attributes, children);

/** A form that hands over its filled fields instead of navigating. */
export function form(selector, submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    const fields = [...new FormData(event.target)].map(([name, value]) => [name, value.trim()]);
    submit(Object.fromEntries(fields.filter(([, value]) => value !== "")));
  };
  return h(`form.${selector}`, { onsubmit, autocomplete: "off" }, children);
}
