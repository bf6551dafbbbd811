// Keeps the page current without moving the reader, and says so when it can't.

const ANSWER_SECONDS = 15;
const main = document.querySelector("main");
const asServed = new WeakMap();
const isOpen = new Map();
let latestRequest = 0;
let timer;

function enhance(part) {
  for (const details of part.querySelectorAll("details[id]")) {
    details.open = isOpen.get(details.id) ?? details.open;
    details.firstElementChild.onclick = () => isOpen.set(details.id, !details.open);
  }
  addTables(part);
  addCharts(part);
}

/** Replaces the sections that have changed. The one at the top of the screen stays where it is. */
function show(served) {
  const anchor = [...main.children].find((part) => part.getBoundingClientRect().bottom > 0);
  const [anchorTop, wasAtTop, focused] = [anchor?.getBoundingClientRect().top, scrollY === 0, document.activeElement?.id];
  const sideways = (part) => [...part.querySelectorAll(".scroll")];
  const old = new Map([...main.children].map((part) => [part.id, part]));
  const [added, replaced] = [[], []];
  let previous = null;
  for (let part of [...served.querySelector("main").children]) {
    const before = old.get(part.id);
    old.delete(part.id);
    if (before && asServed.get(before) === part.outerHTML) {
      part = before;
    } else {
      asServed.set(part, part.outerHTML);
      added.push([part, before ? sideways(before).map((box) => box.scrollLeft) : []]);
      previous ? previous.after(part) : main.prepend(part);
      if (before) replaced.push(before);
    }
    previous = part;
  }
  for (const part of [...replaced, ...old.values()]) {
    removeCharts(part);
    part.remove();
  }
  for (const [part, lefts] of added) {
    enhance(part);
    sideways(part).forEach((box, place) => (box.scrollLeft = lefts[place] ?? 0));
  }
  const moved = anchor && document.getElementById(anchor.id);
  if (moved && !wasAtTop) scrollBy(0, moved.getBoundingClientRect().top - anchorTop);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  document.title = served.title;
  document.getElementById("updated").textContent = served.getElementById("updated").textContent;
  Object.assign(document.body.dataset, served.body.dataset);
  nameTheView();
}

/** Puts what the daemon chose to show into the address, so that a copy of the link shows the same. */
function nameTheView() {
  const { address } = document.body.dataset;
  if (address && new URLSearchParams(location.search).has("model")) history.replaceState(null, "", address);
}

function sayUnreachable(reason) {
  const banner = document.getElementById("unreachable");
  const since = document.getElementById("updated").textContent;
  banner.hidden = !reason;
  banner.textContent = reason ? `${reason} What you see is from ${since}, and may no longer hold. Still trying.` : "";
  document.body.classList.toggle("unreachable", Boolean(reason));
  if (reason) document.title = "unreachable · classifier-monitor";
}

/** Gives the page as it is now, or else why it can't. */
async function fetchPage() {
  try {
    const response = await fetch(location.origin + location.pathname + location.search, { signal: AbortSignal.timeout(ANSWER_SECONDS * 1000) });
    const served = new DOMParser().parseFromString(await response.text(), "text/html");
    if (served.getElementById("updated")) return { served };
    const isFromTheDaemon = response.headers.get("Content-Type")?.startsWith("text/plain");
    return { reason: `The daemon can't be reached (HTTP ${response.status}). ${isFromTheDaemon ? served.body.textContent.trim() : ""}` };
  } catch {
    return { reason: "The daemon can't be reached." };
  }
}

async function refresh() {
  clearTimeout(timer);
  const request = ++latestRequest;
  const { served, reason } = await fetchPage();
  if (request !== latestRequest) return;
  timer = setTimeout(refresh, document.body.dataset.refresh * 1000);
  if (served) show(served);
  sayUnreachable(reason);
}

function followInPlace(event) {
  const link = event.target.closest("a[data-stay]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  history.pushState(null, "", link.getAttribute("href"));
  refresh();
}

let closedBeforePrinting = [];

addEventListener("beforeprint", () => {
  document.documentElement.classList.add("printing");
  closedBeforePrinting = [...document.querySelectorAll("details:not([open])")];
  closedBeforePrinting.forEach((details) => (details.open = true));
  document.querySelectorAll(".chart").forEach(drawChart);
});

addEventListener("afterprint", () => {
  document.documentElement.classList.remove("printing");
  redrawCharts();
  closedBeforePrinting.forEach((details) => (details.open = false));
});

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redrawCharts);

for (const part of main.children) asServed.set(part, part.outerHTML);
enhance(main);
if (document.body.dataset.refresh) {
  nameTheView();
  timer = setTimeout(refresh, document.body.dataset.refresh * 1000);
  addEventListener("click", followInPlace);
  addEventListener("popstate", refresh);
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
}
