// Makes elements. Words are untrusted, so they only ever become text nodes and attribute values.

export const byId = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export function element(tag, attributes, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function shape(tag, attributes, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

// A screen reader announces a live region whenever it is written, even with the same text.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}
