"use strict";
// Long tables get sorting and a filter. Only a page of rows is laid out, so that 10,000 layers stay quick.
const PAGE = 500;

for (const table of document.querySelectorAll("table.long")) {
  const body = table.tBodies[0];
  const rows = [...body.rows];
  const filter = Object.assign(document.createElement("input"), { type: "search", placeholder: "Filter" });
  const more = document.createElement("button");
  let limit = PAGE;

  const show = () => {
    const wanted = filter.value.toLowerCase();
    const matching = rows.filter((row) => [...row.cells].some((cell) => cell.textContent.toLowerCase().includes(wanted)));
    const shown = document.createDocumentFragment();
    matching.slice(0, limit).forEach((row) => shown.append(row));
    body.replaceChildren(shown);
    more.hidden = matching.length <= limit;
    more.textContent = `Show all ${matching.length} rows`;
  };
  const showAll = () => {
    limit = Infinity;
    show();
  };

  const sortBy = (heading) => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const collator = new Intl.Collator("en", { numeric: true });
    rows.sort((first, second) => {
      const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
      if (a.dataset.n && b.dataset.n) return sign * (a.dataset.n - b.dataset.n);
      // A cell without a figure goes last either way.
      if (a.dataset.n || b.dataset.n) return a.dataset.n ? -1 : 1;
      return sign * collator.compare(a.textContent, b.textContent);
    });
    show();
  };

  for (const heading of table.tHead.rows[0].cells) {
    heading.tabIndex = 0;
    heading.addEventListener("click", () => sortBy(heading));
    heading.addEventListener("keydown", (event) => event.key === "Enter" && sortBy(heading));
  }
  filter.setAttribute("aria-label", "Filter the rows");
  filter.addEventListener("input", show);
  more.addEventListener("click", showAll);
  window.addEventListener("beforeprint", showAll);
  table.before(filter);
  table.after(more);
  show();
}
