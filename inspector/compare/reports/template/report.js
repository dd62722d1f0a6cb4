// A cell sorts by its data-key, which is a number, or else by its text. Empty cells come last either way.
for (const table of document.querySelectorAll("table.sortable")) {
  const heads = [...table.tHead.rows[table.tHead.rows.length - 1].cells];
  const collator = new Intl.Collator(undefined, { numeric: true });
  heads.forEach((head, column) => {
    const button = document.createElement("button");
    button.append(...head.childNodes);
    head.append(button);
    head.addEventListener("click", () => {
      const sign = head.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      heads.forEach(each => each.removeAttribute("aria-sort"));
      head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const keyed = [...table.tBodies[0].rows].map(row => {
        const cell = row.cells[column];
        return { row, isNumber: "key" in cell.dataset, key: cell.dataset.key ?? cell.textContent.trim() };
      });
      keyed.sort((a, b) => !a.key || !b.key
        ? !a.key - !b.key
        : sign * (a.isNumber ? a.key - b.key || 0 : collator.compare(a.key, b.key)));
      const body = document.createElement("tbody");
      keyed.forEach(each => body.append(each.row));
      table.tBodies[0].replaceWith(body);
    });
  });
}

const filter = document.querySelector(".filter");
if (filter) {
  const [words, status, count] = filter.children;
  const rows = [...document.querySelector("#rows").tBodies[0].rows];
  const texts = rows.map(row => [...row.cells].map(cell => cell.textContent).join(" ").toLowerCase());
  const apply = () => {
    const wanted = words.value.toLowerCase().split(/\s+/);
    rows.forEach((row, index) => {
      const hasStatus = !status.value || row.dataset.status === status.value;
      row.hidden = !(hasStatus && wanted.every(word => texts[index].includes(word)));
    });
    count.textContent = `${rows.filter(row => !row.hidden).length} of ${rows.length} layers`;
  };
  filter.addEventListener("input", apply);
  filter.hidden = false;
  apply();
}
