// Keeps a page current by fetching it again and patching what differs, so that focus and scrolling stay.

/** Every poll costs money on AWS: a hidden tab makes none, and they slow down while nothing changes. */
class Poller {
  /** `poll` says whether anything changed. `pace` gives the shortest wait in seconds, or nothing to stop. */
  constructor(poll, pace) {
    Object.assign(this, { poll, pace, slowness: 1, turn: 0 });
    document.addEventListener("visibilitychange", () => (document.hidden || !pace() ? this.wait() : this.now()));
  }

  wait() {
    clearTimeout(this.timer);
    if (!document.hidden && this.pace()) this.timer = setTimeout(() => this.now(), this.pace() * this.slowness * 1000);
  }

  async now() {
    clearTimeout(this.timer);
    const turn = ++this.turn;
    const hasChanged = await this.poll(() => turn !== this.turn).catch(() => false);
    this.slowness = hasChanged ? 1 : Math.min(this.slowness * 1.3, 10);
    this.wait();
  }
}

/** Parts marked `data-keep` belong to the scripts, and `data-added` ones are unknown to the server. */
function patch(shown, fresh) {
  if (shown.nodeName !== fresh.nodeName || shown.id !== fresh.id) return shown.replaceWith(fresh);
  if (shown.nodeType !== Node.ELEMENT_NODE) return void (shown.data !== fresh.data && (shown.data = fresh.data));
  if (shown.matches("[data-keep], dialog[open]") || shown.isEqualNode(fresh)) return;
  const isOurs = (name) => name === "open" || name === shown.dataset.keepAttribute;
  for (const name of shown.getAttributeNames()) if (!fresh.hasAttribute(name) && !isOurs(name)) shown.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (!isOurs(name) && shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  const before = [...shown.childNodes].filter((child) => !child.dataset?.added);
  const after = [...fresh.childNodes];
  after.forEach((child, index) => (before[index] ? patch(before[index], child) : shown.append(child)));
  before.slice(after.length).forEach((child) => child.remove());
}

let shownVersion;

async function fetchPage(isOvertaken) {
  const response = await fetch(location.href, { headers: shownVersion ? { "If-None-Match": shownVersion } : {} });
  if (response.redirected) location.reload();
  const text = response.status === 200 && !response.redirected && (await response.text());
  if (!text || isOvertaken()) {
    showTimes(document);
    return false;
  }
  const fresh = new DOMParser().parseFromString(text, "text/html");
  showTimes(fresh);
  patch(one("main"), one("main", fresh));
  document.title = fresh.title;
  shownVersion = response.headers.get("ETag");
  document.dispatchEvent(new Event("refreshed"));
  return true;
}

const live = new Poller(fetchPage, () => Number(one("main")?.dataset.pace));
whenParsed(() => live.wait());

/** Shows the same page with other parameters. */
function revise(change) {
  const address = new URL(location);
  change(address.searchParams);
  history.replaceState(null, "", address);
  shownVersion = undefined;
  return live.now();
}

let typingTimer;
on("input", "form[data-filter]", (form) => {
  clearTimeout(typingTimer);
  const apply = (parameters) => {
    for (const place of ["page", "from", "to", "back", "at"]) parameters.delete(place);
    for (const [name, value] of new FormData(form)) value ? parameters.set(name, value) : parameters.delete(name);
  };
  typingTimer = setTimeout(() => revise(apply), 250);
});

on("submit", "form[data-filter]", (_, event) => event.preventDefault());

on("click", "[data-flip]", ({ dataset: { flip } }) => {
  revise((parameters) => (parameters.has("flip", flip) ? parameters.delete("flip", flip) : parameters.append("flip", flip)));
});
