// What the other scripts share. They are served as one file, and run before the body is parsed.

const page = document.documentElement;
const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

/** Listens on the document, so that a listener outlives the elements that a refresh replaces. */
function on(type, selector, listener) {
  const delegate = (event) => {
    const found = event.target.closest?.(selector);
    if (found) listener(found, event);
  };
  document.addEventListener(type, delegate, true);
}

const whenParsed = (listener) => document.addEventListener("DOMContentLoaded", listener);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

let toastTimer;
function toast(message) {
  one("#toast").textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (one("#toast").textContent = ""), 6000);
}

if (localStorage.theme) page.dataset.theme = localStorage.theme;

on("click", "[data-switch-theme]", () => {
  const isDark = page.dataset.theme ? page.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  page.dataset.theme = localStorage.theme = isDark ? "light" : "dark";
});

function closeMenus(except) {
  for (const menu of all(".menu[open]")) menu.open = menu === except;
}

document.addEventListener("click", ({ target }) => closeMenus(target.closest("summary")?.parentElement));

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    one(".menu[open] summary")?.focus();
    closeMenus();
  } else if (event.key === "/" && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    (one("main [type=search]") ?? one("[type=search]"))?.focus();
  }
});

whenParsed(() => {
  for (const tabs of all(".tabs")) tabs.scrollLeft = one("[aria-current]", tabs)?.offsetLeft - tabs.clientWidth / 2;
});
