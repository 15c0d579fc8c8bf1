// Moving about a diff, opening its gaps, and switching its view. A line's id is `FILE:NUMBER`, negative if it was removed.

import { all, neighbour, onKey, replace, sleep, visit } from "./dom.js";

const MAX_AHEAD = 6000; // rows that are fetched unasked, so that the browser's own search finds them

/** Go to a file or a line, fetching it if need be. */
async function reach(id) {
  const [key, number] = id.split(":");
  const file = document.getElementById(key);
  if (!file?.matches(".file")) return;
  file.open = true;
  const holds = ({ dataset }) => !dataset.first || number < 0 || (+dataset.first <= number && number < +dataset.stop);
  for (let gap; number && !document.getElementById(id) && (gap = all(".gap", file).find(holds)); ) {
    if (gap.dataset.lazy) await replace(gap, `${gap.dataset.lazy}&line=${Math.max(number, 0)}`);
    else await replace(gap, gap.querySelector(".whole").dataset.part);
  }
  const line = number && document.getElementById(id);
  visit(line || file.querySelector("summary"), "center");
  if (!line) file.scrollIntoView();
}

document.addEventListener("click", async (event) => {
  const opener = event.target.closest("button[data-part]");
  if (opener) visit((await replace(opener.closest(".gap"), opener.dataset.part)).map((part) => part.querySelector(".line")).find(Boolean));
  const link = event.target.closest("a[href*='#']");
  const id = link?.pathname === location.pathname && link.hash.slice(1);
  if (!id || link.closest(".gap") || !document.getElementById(id.split(":")[0])?.matches(".file") || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  document.querySelector("#decision:popover-open")?.hidePopover();
  reach(id);
});

let finding = -1;
onKey((key) => {
  const by = { n: 1, p: -1, ArrowDown: 1, ArrowUp: -1 }[key];
  if (key === "f") {
    const links = all("[data-finding]");
    links[(finding = (finding + 1) % links.length) || 0]?.click();
  } else if (key === "n" || key === "p") visit(neighbour(all(".change > .line:first-child"), by), "center");
  else if (by && document.activeElement.closest(".file")) visit(neighbour(all(".line[id], .gap button"), by));
  else return false;
  return true;
});

const view = document.getElementById("view");
function setView(split) {
  document.body.classList.toggle("split", split);
  view.setAttribute("aria-pressed", split);
  localStorage.setItem("view", split ? "split" : "unified");
  if (document.activeElement.matches(".line")) document.activeElement.scrollIntoView({ block: "center" });
}
if (view) {
  view.hidden = false;
  view.onclick = () => setView(!document.body.classList.contains("split"));
  setView(localStorage.getItem("view") === "split");
}

async function fetchAhead() {
  for (let gap; all(".line").length < MAX_AHEAD && (gap = document.querySelector(".gap[data-lazy]")); ) {
    await sleep(200);
    await replace(gap, gap.dataset.lazy);
  }
}

reach(location.hash.slice(1)).then(fetchAhead);
