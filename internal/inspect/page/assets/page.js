// Keeps the page current: asks the server for the address that is shown, and patches in what differs.
// The address is the only state, so the filters write to it and the server does the rest.

const pollMilliseconds = 1000;
const typingMilliseconds = 150;
const patienceMilliseconds = 8000;

const page = document.getElementById("page");
const lost = document.getElementById("lost");

let shownQuery = location.search;
let lastContact = new Date();
let request = null;
let pollTimer = 0;
let typingTimer = 0;
// While this is set, further keys change the same entry of the history.
let isTyping = false;
// Set from a move in the history until the form shows that address's filters.
let isFormOld = false;

function keyOf(node) {
  return node.nodeType === Node.ELEMENT_NODE ? node.id || node.dataset.key || "" : "";
}

// patch makes old look like fresh. Elements stay where they can, and with them the focus, the selection and what was typed.
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) {
    return;
  }
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) {
      old.removeAttribute(name);
    }
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) {
      old.setAttribute(name, value);
    }
  }
  patchChildren(old, fresh);
}

// patchChildren pairs the children by their keys, and those that have none in their order.
function patchChildren(old, fresh) {
  const identify = (node) => `${node.nodeName} ${keyOf(node)}`;
  const unused = Map.groupBy(old.childNodes, identify);
  const children = [...fresh.childNodes].map((child) => {
    const match = unused.get(identify(child))?.shift();
    if (match) {
      patch(match, child);
    }
    return match ?? child;
  });
  for (const child of [...unused.values()].flat()) {
    child.remove();
  }
  let next = old.firstChild;
  for (const child of children) {
    if (child === next) {
      next = next.nextSibling;
    } else {
      old.insertBefore(child, next);
    }
  }
}

function show(html) {
  const fresh = new DOMParser().parseFromString(html, "text/html");
  const focused = document.activeElement;
  document.title = fresh.title;
  patch(page, fresh.getElementById("page"));
  // An element that is moved loses the focus. If it has gone, the keyboard goes on from the content's start.
  if (document.activeElement !== focused) {
    (focused.isConnected ? focused : document.getElementById("main")).focus({ preventScroll: true });
  }
}

// report says why the page is not being updated. It takes "" once it is again.
function report(cause) {
  const since = lastContact.toLocaleTimeString([], { hourCycle: "h23" });
  const text = cause && `This page is stale since ${since}: ${cause}`;
  if (lost.textContent !== text) {
    lost.textContent = text;
  }
  document.body.classList.toggle("stale", cause !== "");
}

// load returns why it has failed, or "".
async function load(signal) {
  const query = location.search;
  const headers = query === shownQuery ? { "Lockstep-Version": page.dataset.version } : {};
  const response = await fetch(location.pathname + query, { headers, signal });
  if (response.headers.get("Lockstep-Instance") !== document.body.dataset.instance) {
    return "kubectl lockstep ui has stopped. If you have started it again, open the new address that it has printed.";
  }
  if (!response.ok) {
    return `kubectl lockstep ui has failed: ${await response.text()}`;
  }
  if (response.status !== 204) {
    show(await response.text());
    shownQuery = query;
  }
  if (isFormOld) {
    isFormOld = false;
    document.getElementById("filters")?.reset();
  }
  lastContact = new Date();
  return "";
}

// refresh takes the place of any request that is under way. A tab that is hidden asks for nothing.
async function refresh() {
  clearTimeout(pollTimer);
  request?.abort();
  if (document.hidden) {
    return;
  }
  const own = new AbortController();
  request = own;
  const cause = await load(AbortSignal.any([own.signal, AbortSignal.timeout(patienceMilliseconds)])).catch(
    () => "kubectl lockstep ui has stopped or does not answer. If you start it again, open the new address that it prints.",
  );
  if (!own.signal.aborted) {
    report(cause);
    pollTimer = setTimeout(refresh, pollMilliseconds);
  }
}

function applyFilters(form, byTyping) {
  clearTimeout(typingTimer);
  const address = new URL(location.pathname, location.origin);
  address.search = new URLSearchParams([...new FormData(form)].filter(([, value]) => value !== ""));
  if (address.search === location.search) {
    return;
  }
  if (byTyping && isTyping) {
    history.replaceState(null, "", address);
  } else {
    history.pushState(null, "", address);
  }
  isTyping = byTyping;
  refresh();
}

document.addEventListener("input", ({ target }) => {
  clearTimeout(typingTimer);
  isFormOld = false;
  if (target.type === "search") {
    typingTimer = setTimeout(applyFilters, typingMilliseconds, target.form, true);
  } else {
    applyFilters(target.form, false);
  }
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  applyFilters(event.target, true);
  isTyping = false;
});

document.addEventListener("keydown", (event) => {
  const filter = document.getElementById("q");
  if (event.key === "/" && filter && event.target !== filter && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    filter.focus();
  }
});

window.addEventListener("popstate", () => {
  clearTimeout(typingTimer);
  isTyping = false;
  isFormOld = true;
  refresh();
});

document.addEventListener("visibilitychange", refresh);
pollTimer = setTimeout(refresh, pollMilliseconds);
