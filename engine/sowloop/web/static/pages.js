// Keys, forms, and the results of decisions, on every page.

import { all, fetched, kept, neighbour, onKey, sleep, visit, watch } from "./dom.js";

onKey((key) => {
  if ((key === "j" || key === "k") && document.querySelector("[data-row]")) {
    const row = neighbour(all("[data-row]"), key === "j" ? 1 : -1);
    row?.focus({ preventScroll: true });
    row?.closest("li, details, p").scrollIntoView({ block: row.tagName === "SUMMARY" ? "start" : "nearest" });
    return true;
  }
  const target = all("[data-key]").find((element) => element.dataset.key === key);
  if (!target) return false;
  // A button that signs is only brought under Enter, so that no stray key signs anything.
  if (target.matches("a, [data-press]")) target.click();
  else {
    if (!target.checkVisibility()) target.closest("[popover]")?.showPopover();
    visit(target);
  }
  return true;
});

document.addEventListener("keydown", (event) => {
  if (!event.target.matches("textarea") || event.defaultPrevented) return;
  if (event.key === "Escape") event.target.blur();
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form.requestSubmit();
});

// The second click of a double click may fall on the same button of the next proposal.
document.addEventListener("click", (event) => event.detail > 1 && event.target.closest("form button") && event.preventDefault());

// A page that the browser kept for Back may show an inbox or an audit that is out of date.
addEventListener("pageshow", (event) => event.persisted && location.reload());

/** Show how this tab's decisions end, even those that were sent from an earlier page. */
async function followDecisions(news) {
  const tasks = (selector) => all(selector, news).map((task) => task.dataset.task);
  const ids = [...new Set([...kept.get("under way", []), ...tasks("[data-task]")])];
  const address = `${news.dataset.source}?${new URLSearchParams(ids.map((id) => ["news", id]))}`;
  const refresh = async () => {
    const fresh = await fetched(address);
    if (fresh.textContent !== news.textContent || !fresh.querySelector("[data-deciding]")) news.replaceChildren(...fresh.children);
  };
  news.onclick = () => news.classList.remove("late");
  onKey((key) => void (key === "Escape" && news.onclick()));
  const stale = document.querySelector("[data-stale]");
  if (ids.length > tasks("[data-task]").length) await refresh();
  while (news.querySelector("[data-busy]") || (stale && news.querySelector("[data-deciding]"))) {
    news.classList.add("late");
    kept.set("under way", tasks("[data-task]:has([data-busy])"));
    await sleep(500);
    await refresh();
  }
  const region = document.querySelector("[data-refresh]");
  if (stale && !region) return location.reload();
  kept.set("under way", []);
  if (stale) await renew(region);
}

async function renew(region) {
  const fresh = (await fetched(location.href)).querySelector("[data-refresh]");
  const focused = document.activeElement.closest("li")?.querySelector("[data-row]")?.href;
  region.replaceChildren(...fresh.children);
  all("[data-row]").find((row) => row.href === focused)?.focus();
  watch();
  region.dispatchEvent(new Event("renewed"));
}

async function followAudit(box) {
  while (box?.querySelector("[data-busy]")) {
    await sleep(700);
    box.replaceChildren(...(await fetched(box.dataset.source)).children);
  }
}

watch();
followDecisions(document.getElementById("news"));
followAudit(document.getElementById("audit"));
