// Keeps the page current, and says so when it cannot. The address holds the view.
const PAUSE = 5000; // milliseconds between an answer and the next request
const HIDDEN_PAUSE = 20000; // a tab out of sight still has its title
const LATE = 3000;
const LOST = 30000;

const notice = document.getElementById("stale");
let title = document.title;
let request, next;

// Changes only what differs, so focus, selections, scrolling and open lists stay as they are.
function patch(node, model) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== model.data) node.data = model.data;
    return;
  }
  // A form is left to whoever is filling it in, until they ask for another view.
  const kept = "[data-own], html:not([aria-busy]) form:focus-within";
  if (node.matches(kept) || node.isEqualNode(model)) return;
  for (const { name } of [...node.attributes]) {
    if (name !== "open" && !model.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  const kind = (each) => `${each.nodeName} ${each.id ?? ""} ${each.hasAttribute?.("data-own")}`;
  const spare = new Map();
  for (const child of node.childNodes) {
    if (!spare.get(kind(child))?.push(child)) spare.set(kind(child), [child]);
  }
  const pairs = [...model.childNodes].map((wanted) => [spare.get(kind(wanted))?.shift(), wanted]);
  for (const unused of [...spare.values()].flat()) unused.remove();
  let place = node.firstChild;
  for (const [own, wanted] of pairs) {
    if (own && own === place) place = place.nextSibling;
    else node.insertBefore(own ?? wanted, place);
    if (own) patch(own, wanted);
  }
}

function show(page) {
  const focused = document.activeElement;
  patch(document.querySelector("main"), page.querySelector("main"));
  // An element that has moved among its neighbours loses the focus.
  if (document.activeElement !== focused) focused.focus({ preventScroll: true });
  document.title = title = page.title;
  notice.hidden = true;
  document.dispatchEvent(new Event("redrawn"));
}

function warn(reason) {
  const since = document.getElementById("read-at").textContent;
  const words = `Out of date: this is how things stood at ${since}. ${reason}`;
  if (notice.textContent !== words) notice.textContent = words;
  notice.hidden = false;
  document.title = `(stale) ${title}`;
}

function schedule() {
  const isUnfinished = notice.hidden && document.querySelector("[data-unfinished]");
  next = setTimeout(refresh, document.hidden ? HIDDEN_PAUSE : isUnfinished ? 0 : PAUSE);
}

// Tells whether it drew the page. A newer call takes the place of one that is under way.
async function refresh() {
  clearTimeout(next);
  request?.abort();
  const own = (request = new AbortController());
  const late = setTimeout(warn, LATE, "The server does not answer.");
  const lost = setTimeout(() => own.abort(), LOST);
  try {
    const response = await fetch(location.href, { cache: "no-store", signal: own.signal });
    const text = await response.text();
    const page = new DOMParser().parseFromString(text, "text/html");
    const isPage = response.headers.get("content-type")?.startsWith("text/html");
    if (isPage && page.getElementById("read-at")) {
      show(page);
      return true;
    }
    warn(`The server says: ${isPage ? response.status : text.slice(0, 300)}`);
  } catch {
    if (own === request) warn("The server does not answer.");
  } finally {
    clearTimeout(late);
    clearTimeout(lost);
    if (own === request) {
      document.documentElement.removeAttribute("aria-busy");
      schedule();
    }
  }
  return false;
}

async function load() {
  document.documentElement.setAttribute("aria-busy", "true");
  if (!(await refresh())) return false;
  document.querySelector("form")?.reset();
  return true;
}

export async function go(address) {
  const { href, hash } = new URL(address, location.href);
  if (href !== location.href) history.pushState(null, "", href);
  if (!((await load()) && hash)) return;
  const target = document.getElementById(hash.slice(1));
  target?.scrollIntoView();
  target?.querySelector(".scroll")?.scrollTo(0, 0);
  target?.focus({ preventScroll: true });
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='?']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go(link.href);
});
document.addEventListener("submit", (event) => {
  event.preventDefault();
  go(`?${new URLSearchParams(new FormData(event.target))}`);
});
document.addEventListener("visibilitychange", () => document.hidden || refresh());
addEventListener("popstate", load);
schedule();
