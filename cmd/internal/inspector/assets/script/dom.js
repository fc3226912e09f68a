// Everything that reaches the page goes through el, which makes strings into text nodes.

export const byId = (id) => document.getElementById(id);

// A child may be a list, or missing: then it is false, undefined or "".
const present = (children) => children.flat(Infinity).filter(Boolean);

export function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...present(children));
  return node;
}

export function withAttributes(attributes, node) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

// A key tells patch which of several like nodes is which.
export const keyed = (key, node) => withAttributes({ "data-key": key }, node);

const identity = (node) => node.dataset?.key ?? `${node.nodeName}.${node.classList?.[0] ?? ""}`;

// patch gives parent these children, and changes only what differs. A node that stays is
// never moved or made anew, so focus, selection and scroll positions outlast a refresh.
export function patch(parent, ...children) {
  const known = Map.groupBy([...parent.childNodes], identity);
  const wanted = present(children).map((fresh) => {
    const old = known.get(identity(fresh))?.shift();
    return old ? update(old, fresh) : fresh;
  });
  for (const left of [...known.values()].flat()) left.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

// update makes old look like fresh, and returns it.
export function update(old, fresh) {
  if (old === fresh || old.isEqualNode(fresh)) return old;
  if (old instanceof Text) return updateText(old, fresh.data);
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (name === "style") old.style.cssText = value; // The page's policy forbids setting that attribute.
    else if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patch(old, [...fresh.childNodes]);
  return old;
}

// updateText leaves the common start and end alone, so that a selection beside a running clock stays.
function updateText(node, text) {
  const old = node.data;
  const most = Math.min(old.length, text.length);
  let [start, end] = [0, 0];
  while (start < most && old[start] === text[start]) start++;
  while (end < most - start && old.at(-1 - end) === text.at(-1 - end)) end++;
  node.replaceData(start, old.length - start - end, text.slice(start, text.length - end));
  return node;
}
