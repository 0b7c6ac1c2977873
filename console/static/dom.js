// Builds elements, and patches the page with them. A string only ever becomes a text node.

const SVG_TAGS = new Set(["svg", "path"]);
const HANDLERS = ["onclick", "onsubmit", "oninput", "onchange", "onpaste", "ondrop"];

export const byId = (id) => document.getElementById(id);

/** `h("li.row.busy", { title }, ...children)`. Empty children are skipped, and lists are spread. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag || "div");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null || (value === false && !name.startsWith("aria-"))) continue;
    if (HANDLERS.includes(name)) node[name] = value;
    else if (name === "class") classes.push(...value.split(" "));
    else if (name === "style") for (const entry of Object.entries(value)) node.style.setProperty(...entry);
    else node.setAttribute(name, value);
  }
  if (classes.length) node.classList.add(...classes.filter(Boolean));
  for (const child of shown(children)) node.append(child);
  return node;
}

/** An element whose children are costly. They are built when it is first shown, and again only for a new `version`. */
export function still(selector, version, build) {
  return Object.assign(h(selector, { "data-still": "" }), { version, build });
}

/** Builds what `still` has put off, in a node that is about to be shown. */
export function built(node) {
  if (!(node instanceof Element)) return node;
  for (const each of [node, ...node.querySelectorAll("[data-still]")]) {
    if (!each.build) continue;
    for (const child of shown([each.build()])) each.append(child);
    each.build = null;
  }
  return node;
}

/** If `change` takes the focused element away, focus goes to the nearest part around it that is left. */
export function keepingFocus(change, otherwise) {
  const around = [];
  for (let node = document.activeElement; node && node !== document.body; node = node.parentElement) around.push(node);
  change();
  if (!around.length || document.activeElement !== document.body) return;
  const left = around.find((node, depth) => node.isConnected && (!depth || node.hasAttribute("tabindex")));
  (left ?? otherwise).focus({ preventScroll: true });
}

const shown = (children) => children.flat(Infinity).filter(Boolean);
const keyOf = (node) => node.dataset?.key;

/** Makes `parent` show `children`, keeping focus, scroll positions, open details and half-typed text. */
export function patch(parent, ...children) {
  const wanted = shown(children).map((child) => (child instanceof Node ? child : new Text(child)));
  const keys = new Set(wanted.map(keyOf));
  const keyed = new Map();
  for (const old of [...parent.childNodes].filter(keyOf)) {
    if (keys.has(keyOf(old))) keyed.set(keyOf(old), old);
    else old.remove();
  }
  let next = parent.firstChild;
  for (const fresh of wanted) {
    const old = keyOf(fresh) ? keyed.get(keyOf(fresh)) : next && !keyOf(next) && next;
    keyed.delete(keyOf(fresh));
    const node = old?.nodeName === fresh.nodeName ? update(old, fresh) : built(fresh);
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
  while (next) {
    const gone = next;
    next = next.nextSibling;
    gone.remove();
  }
}

function update(old, fresh) {
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  if (fresh.build && old.version === fresh.version) return old;
  old.version = fresh.version;
  if (fresh.build) built(fresh);
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || old.getAttribute(name) === value) continue;
    if (name === "style") old.style.cssText = fresh.style.cssText;
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  for (const name of HANDLERS) old[name] = fresh[name];
  patch(old, [...fresh.childNodes]);
  return old;
}
