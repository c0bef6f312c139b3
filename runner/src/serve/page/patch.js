// Brings a part of the page up to date by changing only the nodes that differ, so that what the
// reader has opened, focused or selected stays as it is.
const ROW = ".row, .aside";
const keys = new WeakMap();

// A row with no id is known by the HTML that it came with. Other nodes go by their position.
function keyOf(node) {
  if (!keys.has(node)) keys.set(node, node.id || (node.matches?.(ROW) ? node.outerHTML : null));
  return keys.get(node);
}

// `isRead` says which rows must stay though the server has dropped them.
function patch(part, html, isRead) {
  const fresh = document.createElement("template");
  fresh.innerHTML = html;
  fresh.content.querySelectorAll(ROW).forEach(keyOf);
  patchChildren(part, fresh.content, isRead);
}

function patchChildren(parent, fresh, isRead) {
  const children = [...fresh.childNodes];
  const wanted = new Set(children.map(keyOf));
  const isStale = (node) => keyOf(node) && !wanted.has(keyOf(node));
  let next = parent.firstChild;
  const drop = () => {
    const node = next;
    next = node.nextSibling;
    if (!(isStale(node) && isRead(node))) node.remove();
  };
  for (const child of children) {
    while (next && isStale(next)) drop();
    const twin = twinOf(child, next, wanted);
    if (twin) {
      while (next !== twin) drop();
      next = twin.nextSibling;
      patchNode(twin, child, isRead);
    } else {
      parent.insertBefore(child, next);
    }
  }
  while (next) drop();
}

function twinOf(child, first, wanted) {
  if (!keyOf(child)) return first?.nodeName === child.nodeName && !keyOf(first) ? first : null;
  for (let node = first; node; node = node.nextSibling) {
    if (keyOf(node) === keyOf(child)) return node;
    // Rows with no id can be alike, so one beyond the next id is another row.
    if (!child.id && node.id && wanted.has(node.id)) break;
  }
  return null;
}

function patchNode(node, fresh, isRead) {
  if (node.isEqualNode(fresh)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.data = fresh.data;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue;
    if (fresh.hasAttribute(name)) node.setAttribute(name, fresh.getAttribute(name));
    else node.removeAttribute(name);
  }
  patchChildren(node, fresh, isRead);
}
