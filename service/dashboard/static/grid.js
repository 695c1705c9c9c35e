// A grid is one stop for the Tab key, and the arrow keys move among its cells.
const CELL = ".grid td > a[title]";
const PEEK = 48; // pixels of the changes column to keep in view
const MOVES = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

export function prepareGrids(root) {
  for (const frame of root.querySelectorAll(".frame")) {
    frame.querySelectorAll(CELL).forEach((cell, number) => (cell.tabIndex = number ? -1 : 0));
    frame.style.setProperty("--names", `${frame.querySelector(".name").offsetWidth}px`);
    // The newest builds are on the right.
    const newest = frame.querySelector(".build:last-child").getBoundingClientRect().right;
    const changes = frame.querySelector(".changes");
    const covered = getComputedStyle(changes).position === "sticky" ? changes.offsetWidth : PEEK;
    frame.scrollLeft = newest + covered - frame.getBoundingClientRect().right;
  }
}

function move(event) {
  if (!event.target.matches(CELL) || !MOVES[event.key] || event.altKey) return;
  event.preventDefault();
  const [down, right] = MOVES[event.key];
  const start = event.target.parentElement;
  const rows = start.closest("tbody").rows;
  let [row, column] = [start.parentElement.sectionRowIndex, start.cellIndex];
  for (let place; (place = rows[(row += down)]?.cells[(column += right)]); ) {
    const cell = place.querySelector(CELL);
    if (cell) {
      [event.target.tabIndex, cell.tabIndex] = [-1, 0];
      return cell.focus();
    }
  }
}

// The page names each signature once, in the legend, to stay small.
function explain({ target }) {
  if (!target.matches?.(CELL) || target.dataset.explained) return;
  const place = target.parentElement;
  const build = place.closest("table").querySelectorAll(".build")[place.cellIndex - 1].title;
  const letter = target.title.match(/ ([A-Z]\d*)/)?.[1];
  const signature = letter && document.querySelector(`[data-bug="${letter}"]`)?.textContent;
  target.title = `${build}: ${target.title}${signature ? `\n${signature}` : ""}`;
  target.dataset.explained = "yes";
  target.setAttribute("aria-label", target.title);
}

export function watchGrids() {
  prepareGrids(document);
  document.addEventListener("keydown", move);
  document.addEventListener("mouseover", explain);
  document.addEventListener("focusin", explain);
}
