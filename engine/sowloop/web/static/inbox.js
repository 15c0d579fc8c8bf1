// The inbox's ticks. Nothing comes ticked, and a tick stays with its proposal when the page is loaded again.

import { all, kept, onKey } from "./dom.js";

const inbox = document.getElementById("inbox");
const boxes = (which = "") => all(`[name=proposal]:enabled${which}`, inbox);
const below = (box) => box.dataset.below.split(" ").filter(Boolean);

/** The proposals of low risk, but for those that are built on one which is not. */
function routine() {
  const ids = boxes("[data-routine]").map((box) => box.value);
  return boxes("[data-routine]").filter((box) => below(box).every((id) => ids.includes(id)));
}

function tick(ids) {
  kept.set("ticked", ids);
  for (const box of boxes()) box.checked = ids.includes(box.value);
  const [approve, low, untick] = ["approve", "routine", "untick"].map((id) => document.getElementById(id));
  if (!approve) return;
  const ticked = boxes(":checked").length;
  approve.textContent = ticked ? `Approve the ${ticked} ticked` : "Tick some to approve";
  approve.disabled = untick.hidden = !ticked;
  low.textContent = `Tick the ${routine().length} of low risk`;
  low.hidden = routine().every((box) => box.checked);
}

const ticked = () => boxes(":checked").map((box) => box.value);

// A proposal needs those below it in its stack.
inbox.addEventListener("change", ({ target }) => {
  const above = boxes().filter((box) => below(box).includes(target.value)).map((box) => box.value);
  tick(target.checked ? [...ticked(), ...below(target)] : ticked().filter((id) => !above.includes(id)));
});
inbox.addEventListener("click", ({ target }) => {
  if (target.id === "routine") tick([...ticked(), ...routine().map((box) => box.value)]);
  if (target.id === "untick") tick([]);
});
inbox.addEventListener("renewed", () => tick(kept.get("ticked", [])));
onKey((key) => key === "x" && (document.activeElement.closest("li")?.querySelector("[name=proposal]")?.click(), true));

const listed = boxes().map((box) => box.value);
tick(kept.get("ticked", []).filter((id) => listed.includes(id)));
