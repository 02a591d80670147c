
const cases = document.getElementById("cases"), body = cases.tBodies[0];
// A row's place in the page as written is also its card's number.
const places = new Map([...body.rows].map((row, index) => [row, index]));
const byName = new Intl.Collator(undefined, { numeric: true }).compare;
let chosen = null;

function choose(row) {
  if (!row) return;
  chosen?.classList.remove("chosen");
  chosen = row;
  row.classList.add("chosen");
  showCase(row, places.get(row));
}

function sortBy(heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of cases.tHead.rows[0].cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const keyed = [...places.keys()].map(row => {
    const cell = row.cells[heading.cellIndex];
    return { row, key: heading.cellIndex ? parseFloat(cell.dataset.value) : cell.firstChild.textContent };
  });
  // Cases without a value go last in both directions.
  keyed.sort((a, b) => heading.cellIndex ? isNaN(a.key) - isNaN(b.key) || sign * (a.key - b.key) || 0 : sign * byName(a.key, b.key));
  body.replaceChildren();
  for (const { row } of keyed) body.append(row);
}

body.addEventListener("click", event => choose(event.target.closest("tr")));
for (const heading of cases.tHead.rows[0].cells) heading.addEventListener("click", () => sortBy(heading));

document.getElementById("filter").addEventListener("input", event => {
  const wanted = event.target.value.trim().normalize().toLowerCase();
  for (const row of body.rows) {
    row.hidden = ![0, 1].some(cell => row.cells[cell].textContent.normalize().toLowerCase().includes(wanted));
  }
});

document.addEventListener("keydown", event => {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const rowStep = { ArrowUp: -1, ArrowDown: 1 }[event.key], frameStep = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const slider = document.getElementById("slider");
  if (rowStep) {
    const visible = [...body.rows].filter(row => !row.hidden);
    choose(visible[visible.indexOf(chosen) + rowStep]);
    chosen?.scrollIntoView({ block: "nearest" });
    event.preventDefault();
  } else if (frameStep && slider && event.target.id !== "filter") {
    slider.value = +slider.value + frameStep;
    slider.dispatchEvent(new Event("input"));
    event.preventDefault();
  }
});

const linked = [...body.rows].find(row => `#${encodeURI(row.querySelector(".name").textContent)}` === location.hash);
choose(linked ?? [...body.rows].find(row => !row.querySelector(".failed")) ?? body.rows[0]);
linked?.scrollIntoView({ block: "nearest" });
