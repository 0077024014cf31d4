// A heading sorts its column, and sorts it back on a second click. Cells with no number always go last.
function sort(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.children) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const rows = [...body.rows].sort((...pair) => {
    const [a, b] = pair.map((row) => row.cells[heading.cellIndex]);
    if (!("value" in a.dataset)) return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    const [x, y] = [Number(a.dataset.value), Number(b.dataset.value)];
    return isNaN(x) || isNaN(y) ? isNaN(x) - isNaN(y) : sign * (x - y);
  });
  body.append(...rows);
}

// Pointing at a line, or at its name in the legend, fades the others.
function highlight(chart, name) {
  for (const item of chart.querySelectorAll("[data-name]"))
    item.classList.toggle("faded", name !== undefined && item.dataset.name !== name);
}

document.addEventListener("click", ({ target }) => {
  const heading = target.closest(".sortable th");
  if (heading) sort(heading);
});
for (const chart of document.querySelectorAll(".chart")) {
  chart.addEventListener("mouseover", ({ target }) => highlight(chart, target.closest("[data-name]")?.dataset.name));
  chart.addEventListener("mouseleave", () => highlight(chart));
}
