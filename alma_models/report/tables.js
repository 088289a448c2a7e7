"use strict";
// Sorts the tables, and searches and folds the long ones. Without it they are shown whole.

const FOLDED = 12;
const collator = new Intl.Collator(undefined, { numeric: true });
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

// Numbers sort by their keys, and names naturally. Empty cells go last either way.
function comparing(column, direction) {
  const key = ({ cells: { [column]: cell } }) => cell.dataset.key ?? cell.textContent.trim();
  return (one, other) => {
    const [a, b] = [key(one), key(other)];
    if (!a || !b) return !a - !b;
    const difference = a - b;
    return direction * (Number.isNaN(difference) ? collator.compare(a, b) : difference);
  };
}

function enliven(box) {
  const body = box.querySelector("tbody");
  const headings = [...box.querySelectorAll("thead th")];
  const rows = [...body.rows];
  const words = (row) => [...row.querySelectorAll("th, td:not([data-key])")];
  const text = new Map(
    rows.map((row) => [row, words(row).map((cell) => cell.textContent.toLowerCase())]),
  );
  const search = make("input", { type: "search", placeholder: "Search", ariaLabel: "Search" });
  const status = make("span", { role: "status" });
  const toggle = make("button", { type: "button" });
  let folded = true;

  function show() {
    const wanted = search.value.trim().toLowerCase();
    const found = rows.filter((row) => text.get(row).some((cell) => cell.includes(wanted)));
    const shown = new Set(folded ? found.slice(0, FOLDED) : found);
    for (const row of rows) row.hidden = !shown.has(row);
    const total = `${found.length.toLocaleString("en")} ${wanted ? "matching " : ""}`;
    status.textContent = `${shown.size.toLocaleString("en")} of ${total}rows shown`;
    toggle.textContent = folded ? "Show all" : "Show fewer";
    toggle.hidden = found.length <= FOLDED;
  }

  function sortBy(heading) {
    const direction = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of headings) other.ariaSort = null;
    heading.ariaSort = direction > 0 ? "ascending" : "descending";
    body.append(...rows.sort(comparing(heading.cellIndex, direction)));
    show();
  }

  for (const heading of headings) {
    const onclick = () => sortBy(heading);
    heading.replaceChildren(
      make("button", { type: "button", textContent: heading.textContent, onclick }),
    );
  }
  search.oninput = show;
  toggle.onclick = () => {
    folded = !folded;
    show();
  };
  if (box.classList.contains("long")) {
    const controls = make("div", { className: "controls" });
    controls.append(search, status, toggle);
    box.querySelector(".scroll").before(controls);
  }
  show();
}

document.querySelectorAll(".table").forEach(enliven);
