// Comments on lines. They and the reason are drafts, kept by this tab, until they are sent together as one decline.

import "./diff.js";
import { all, kept, make, onKey, visit } from "./dom.js";

const order = document.querySelector("[data-order]").dataset.order;
const form = document.getElementById("decline");
const reason = document.querySelector("#decision textarea");
const drafts = form ? kept.get(`comments ${order}`, []) : []; // each has a file, its path, first, last and text
let anchor = null; // the line at which a selection began

const numberOf = (line) => Number(line.id.split(":")[1]);
const linesOf = ({ first, last }) => (first === last ? `${first}` : `${first}-${Math.abs(last)}`);
const written = () => drafts.filter((draft) => draft.text.trim());

function save() {
  kept.set(`comments ${order}`, written());
  const comments = `${written().length} comment${written().length === 1 ? "" : "s"}`;
  const link = (draft) =>
    make("a", { href: `?file=${draft.file}#${draft.file}:${draft.last}` }, make("code", {}, `${draft.path}:${linesOf(draft)}`), ` ${draft.text}`);
  document.getElementById("drafts").replaceChildren(...written().map((draft) => make("li", {}, link(draft))));
  form.querySelector("button span").textContent = written().length ? `Decline, with ${comments}` : "Decline";
  document.querySelector("#approve button span")?.replaceChildren(written().length ? `Approve, and drop ${comments}` : "Approve");
  reason.required = !written().length;
  for (const hint of all(".hint")) hint.hidden = written().length > 0;
}

/** Put a draft's box under its last line, unless that is yet to be fetched. */
function editor(draft) {
  const line = document.getElementById(`${draft.file}:${draft.last}`);
  if (!line || line.querySelector(".comment")) return line?.querySelector("textarea");
  const lines = `${draft.first === draft.last ? "line" : "lines"} ${linesOf(draft).replace(/^-/, "")}`;
  const box = make("textarea", { value: draft.text, rows: 2, ariaLabel: `Comment on ${lines}` });
  const remove = make("button", { className: "quiet" }, "Remove");
  const comment = make("div", { className: "comment" }, make("p", {}, make("b", {}, `On ${lines}`), " sent when you decline", remove), box);
  const drop = () => {
    if (drafts.includes(draft)) drafts.splice(drafts.indexOf(draft), 1);
    visit(line);
    comment.remove();
    save();
  };
  remove.onclick = drop;
  box.oninput = () => ((draft.text = box.value), save());
  box.onkeydown = (event) => {
    if (event.key !== "Escape" && !(event.key === "Enter" && (event.ctrlKey || event.metaKey))) return;
    event.preventDefault();
    draft.text.trim() ? visit(line) : drop();
  };
  line.append(comment);
  return box;
}

/** The lines from the anchor to this one, on one side of one file. */
function selection(line) {
  const joined = anchor?.closest(".file") === line.closest(".file") && numberOf(anchor) * numberOf(line) > 0;
  const [first, last] = [joined ? numberOf(anchor) : numberOf(line), numberOf(line)].sort((a, b) => Math.abs(a) - Math.abs(b));
  return { file: line.closest(".file").id, path: line.closest(".file").dataset.path, first, last };
}

function highlight(line) {
  for (const each of all(".line.selected")) each.classList.remove("selected");
  if (!line || !anchor) return;
  const { file, first, last } = selection(line);
  for (let number = Math.abs(first); number <= Math.abs(last); number++)
    document.getElementById(`${file}:${number * Math.sign(first)}`)?.classList.add("selected");
}

function comment(line) {
  if (!line?.closest(".file").dataset.sides.includes(numberOf(line) > 0 ? "new" : "old")) return;
  const chosen = selection(line);
  for (const box of all(".comment textarea")) if (!box.value.trim()) box.parentElement.querySelector("button").click();
  let draft = drafts.find((each) => each.file === chosen.file && each.last === chosen.last);
  if (!draft) drafts.push((draft = { ...chosen, text: "" }));
  highlight(line);
  editor(draft).focus();
}

if (reason) {
  reason.value ||= kept.get(`text ${order}`, "");
  reason.addEventListener("input", () => kept.set(`text ${order}`, reason.value));
}
if (form) {
  document.body.classList.add("commenting");
  form.addEventListener("formdata", ({ formData }) => {
    for (const draft of written()) formData.append(`comment:${draft.file}:${linesOf(draft)}`, draft.text);
  });
  document.addEventListener("click", (event) => {
    const line = event.target.matches(".n") && event.target.closest(".line[id]");
    if (!line) return;
    if (!event.shiftKey) anchor = line;
    comment(line);
  });
  // Before the key has moved the focus, and after.
  const moves = (event) => ["ArrowDown", "ArrowUp", "n", "p", "f", "j", "k"].includes(event.key) && !event.target.matches("textarea");
  const focused = () => (document.activeElement.matches(".line") ? document.activeElement : null);
  addEventListener("keydown", (event) => moves(event) && (anchor = event.shiftKey ? (anchor ?? focused()) : null), true);
  addEventListener("keydown", (event) => moves(event) && highlight(focused()));
  onKey((key) => key === "c" && (comment(focused()), true));
  document.addEventListener("grown", () => drafts.forEach(editor));
  drafts.forEach(editor);
  save();
}
