// A click on a heading sorts the layer table by that column, largest first; another reverses it.
const headings = [...document.querySelectorAll("#layers th")];
headings.forEach((heading, column) => heading.addEventListener("click", () => {
  const descending = heading.getAttribute("aria-sort") !== "descending";
  headings.forEach((other) => other.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const key = (row) => {
    const cell = row.cells[column];
    return "number" in cell.dataset ? Number(cell.dataset.number) : cell.textContent;
  };
  const body = document.querySelector("#layers tbody");
  const rows = [...body.rows].map((row) => [key(row), row]);
  rows.sort(([a], [b]) => (a < b ? -1 : a > b ? 1 : 0) * (descending ? -1 : 1));
  for (const [, row] of rows) body.append(row);
}));
