// When the store has changed, read the page again and replace the parts that differ.
import { prepareGrids } from "./grid.js";

const PAUSE = 1000;
const MAX_AGE = 60000; // refresh at least this often, since a worker's death does not change the stamp
const FOCUSABLE = "a, button, input, select, summary, [tabindex]";
const parts = (page) => [...page.querySelectorAll("[data-live]")];
const served = new Map(parts(document).map((part) => [part.id, part.innerHTML]));

function replace(part, fresh) {
  const place = (each) => each.parentElement.cellIndex ?? -1;
  const focused = part.contains(document.activeElement) && document.activeElement;
  const number = [...part.querySelectorAll(FOCUSABLE)].indexOf(focused);
  const scrolled = [...part.querySelectorAll(".frame")].map((f) => [f.id, f.scrollLeft, f.scrollTop]);
  part.replaceWith(fresh);
  prepareGrids(fresh);
  for (const [id, left, top] of scrolled) document.getElementById(id)?.scrollTo(left, top);
  if (!focused) return;
  const all = [...fresh.querySelectorAll(FOCUSABLE)];
  const same = all.find((each) => each.href && each.href === focused.href && place(each) === place(focused));
  (same ?? all[number])?.focus({ preventScroll: true });
}

async function read(url) {
  const response = await fetch(url, { cache: "no-store" });
  if (!response.ok) throw new Error(`${url} answers ${response.status}`);
  return response.text();
}

async function refresh() {
  const page = new DOMParser().parseFromString(await read(location.href), "text/html");
  for (const fresh of parts(page).filter((each) => served.get(each.id) !== each.innerHTML)) {
    served.set(fresh.id, fresh.innerHTML);
    replace(document.getElementById(fresh.id), fresh);
  }
  document.body.dataset.stamp = page.body.dataset.stamp;
}

export async function stayCurrent() {
  for (let last = Date.now(), cost = 0; ; ) {
    // A slow page is asked for less often.
    await new Promise((resume) => setTimeout(resume, PAUSE + 2 * cost));
    if (document.hidden) continue;
    const started = Date.now();
    try {
      if ((await read("/stamp")) !== document.body.dataset.stamp || started > last + MAX_AGE) {
        await refresh();
        last = started;
      }
      [cost, document.getElementById("offline").hidden] = [Date.now() - started, true];
    } catch {
      [cost, document.getElementById("offline").hidden] = [2 * PAUSE, false];
    }
  }
}
