// Every page works without JavaScript. This adds copy buttons, arrow keys and live updates.
import { watchGrids } from "./grid.js";
import { stayCurrent } from "./live.js";

document.documentElement.classList.add("scripted");
watchGrids();
if (document.body.dataset.stamp) stayCurrent();

async function copy(source) {
  try {
    await navigator.clipboard.writeText(source.textContent);
    return true;
  } catch {
    // Plain HTTP beyond localhost has no clipboard API.
    source.closest("details")?.setAttribute("open", "");
    getSelection().selectAllChildren(source);
    return document.execCommand("copy");
  }
}

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-copy]");
  if (!button) return;
  const label = (button.dataset.label ??= button.textContent);
  const done = await copy(document.getElementById(button.dataset.copy));
  button.textContent = done ? "Copied" : "Selected: copy it now";
  setTimeout(() => (button.textContent = label), 2000);
});
