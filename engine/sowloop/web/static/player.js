// Shows a run one frame at a time. Without this script, the page lists them all.

import { all, fetched, make, onKey, sleep } from "./dom.js";

const player = document.getElementById("player");
const [controls, reel, frames, slider, counter, play] = [".controls", ".reel", ".frames", "input", "output", "[data-play]"].map(
  (selector) => player.querySelector(selector),
);
const live = frames.dataset.life === "live";
let wanted = decodeURIComponent(location.hash.slice(1)) || (frames.dataset.life === "ended" ? "" : "end"); // a frame to keep to
let current = 0;
let timer = null;

const mark = (element, on) => (on ? element?.setAttribute("aria-current", "step") : element?.removeAttribute("aria-current"));

function show(index) {
  const total = frames.children.length;
  frames.children[current]?.toggleAttribute("hidden", true);
  mark(reel.children[current], false);
  current = Math.max(0, Math.min(index, total - 1));
  const [frame, row] = [frames.children[current], reel.children[current]];
  frame?.toggleAttribute("hidden", false);
  mark(row, true);
  all(".stages li").forEach((stage) => mark(stage, stage.dataset.stage === frame?.dataset.stage));
  slider.max = total - 1;
  slider.value = current;
  counter.value = total ? `${current + 1} of ${total}` : "no steps";
  if (row) reel.scrollTop = row.offsetTop - reel.offsetTop - reel.clientHeight / 2;
}

/** Show the frame that the reader chose. At the last of a live run, keep to the end as it grows. */
function choose(index) {
  show(index);
  wanted = current === frames.children.length - 1 && (live || index === Infinity) ? "end" : frames.children[current]?.dataset.frame;
  history.replaceState(null, "", `#${wanted}`);
}

function add(fresh) {
  for (const frame of fresh) {
    const number = reel.children.length;
    const button = make("button", { tabIndex: -1, onclick: () => choose(number) }, frame.querySelector("h2").textContent);
    reel.appendChild(make("li", { className: frame.className }, button)).dataset.stage = frame.dataset.stage;
    frames.appendChild(frame).hidden = true;
  }
  const found = frames.children[current]?.dataset.frame === wanted ? -1 : [...frames.children].findIndex((frame) => frame.dataset.frame === wanted);
  show(wanted === "end" ? Infinity : found < 0 ? current : found);
}

function toggle() {
  const last = () => current >= frames.children.length - 1;
  if (!timer && last()) choose(0);
  timer = timer ? clearInterval(timer) : setInterval(() => (last() ? toggle() : choose(current + 1)), 900);
  play.textContent = timer ? "Pause" : "Play";
}

async function fetchTheRest() {
  let more = "more" in frames.dataset;
  while (live || more) {
    if (!more) await sleep(600);
    const fresh = (await fetched(`${player.dataset.source}?start=${frames.children.length}`)).querySelector(".frames");
    if (fresh.dataset.life !== frames.dataset.life) {
      // The witness adds the checks and the verdict, and has the id that the run goes by from now on.
      history.replaceState(null, "", `${fresh.dataset.address}#${wanted}`);
      return location.reload();
    }
    more = "more" in fresh.dataset;
    add([...fresh.children]);
  }
}

onKey((key) => {
  const by = { j: 1, ArrowRight: 1, k: -1, ArrowLeft: -1, Home: -Infinity, End: Infinity }[key];
  if (by) choose(current + by);
  else if (key === "p") toggle();
  return by || key === "p";
});
all("[data-move]").forEach((button) => (button.onclick = () => choose(current + Number(button.dataset.move))));
slider.oninput = () => choose(Number(slider.value));
play.onclick = toggle;

controls.hidden = reel.hidden = false;
add([...frames.children]);
fetchTheRest();
