// What the scripts share. Every page can be read, and every decision made, without them.

export const all = (selector, within = document) => [...within.querySelectorAll(selector)];
export const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

/** Make an element with these properties and children. */
export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** What this tab remembers from page to page. */
export const kept = {
  get: (key, otherwise) => JSON.parse(sessionStorage.getItem(key)) ?? otherwise,
  set: (key, value) => sessionStorage.setItem(key, JSON.stringify(value)),
};

/** Fetch a part of a page. While that fails, say so and keep trying. */
export async function fetched(address) {
  for (;;) {
    const answer = await fetch(address).catch(() => null);
    const text = await answer?.text().catch(() => null);
    const page = new DOMParser().parseFromString(text ?? "", "text/html").body;
    document.getElementById("offline")?.remove();
    if (answer?.ok && text !== null) return page;
    const said = answer
      ? (page.querySelector(".notice") ?? page).textContent
      : "The server doesn't answer. If you ended it, its terminal says how each decision went.";
    document.body.append(make("p", { id: "offline", className: "notice red", role: "alert" }, `${said} Trying again…`));
    await sleep(2000);
  }
}

const replacing = new WeakMap();
const nearing = new IntersectionObserver(
  (seen) => seen.forEach(({ target, isIntersecting }) => isIntersecting && replace(target, target.dataset.lazy)),
  { rootMargin: "1500px" },
);

/** Have each placeholder fetched when the reader comes near it. */
export const watch = () => all("[data-lazy]").forEach((placeholder) => nearing.observe(placeholder));

/** Put what an address gives in an element's place, once, and return the new elements. */
export function replace(element, address) {
  const swap = (page) => {
    const fresh = [...page.children];
    nearing.unobserve(element);
    element.replaceWith(...fresh);
    watch();
    document.dispatchEvent(new Event("grown"));
    return fresh;
  };
  if (!replacing.has(element)) replacing.set(element, fetched(address).then(swap));
  return replacing.get(element);
}

/** Run a function for each key that is pressed outside a text box. It returns true if it took the key. */
export function onKey(handle) {
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented || event.target.matches("textarea")) return;
    if (handle(event.key, event)) event.preventDefault();
  });
}

/** Return the next or the previous of these elements, counting from the one that has the focus. */
export function neighbour(elements, by) {
  const here = document.activeElement;
  const side = by > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const beyond = elements.filter((element) => here.compareDocumentPosition(element) & side && element.checkVisibility());
  return by > 0 ? beyond[0] : beyond.at(-1);
}

/** Give an element the focus, and bring it into view. */
export function visit(element, block = "nearest") {
  if (!element) return;
  if (element.tabIndex < 0) element.tabIndex = -1;
  element.focus({ preventScroll: true });
  element.scrollIntoView({ block });
}
