// Tables that sort and fold. A cell sorts by its data-sort, or else by its text.

const SHOWN_WHEN_FOLDED = 10;
const tableViews = new Map();

function sortKey(cell) {
  const text = cell.dataset.sort ?? cell.textContent.trim();
  return cell.tagName === "TD" && "sort" in cell.dataset && text !== "" ? Number(text) : text;
}

/** Blanks go last in either direction. */
function compareKeys(one, other, direction) {
  if (one === "" || other === "") return (one === "") - (other === "");
  return direction * (typeof one === "number" ? one - other : one.localeCompare(other, "en", { numeric: true }));
}

function arrange(table, rows, unfold) {
  const { column, direction, isUnfolded } = tableViews.get(table.id);
  const keyed = rows.map((row) => [direction ? sortKey(row.cells[column]) : "", row]);
  const sorted = keyed.sort(([one], [other]) => compareKeys(one, other, direction)).map(([, row]) => row);
  table.tBodies[0].append(...sorted);
  sorted.forEach((row, place) => row.classList.toggle("folded", Boolean(unfold) && !isUnfolded && place >= SHOWN_WHEN_FOLDED));
  for (const header of table.tHead.rows[0].cells) {
    header.ariaSort = header.cellIndex === column && direction ? (direction > 0 ? "ascending" : "descending") : null;
  }
  if (unfold) unfold.textContent = isUnfolded ? `Show the first ${SHOWN_WHEN_FOLDED}` : `Show all ${rows.length.toLocaleString("en")}`;
}

function addTables(part) {
  for (const table of part.querySelectorAll("table[data-sortable]")) {
    const rows = [...table.tBodies[0].rows];
    const headers = [...table.tHead.rows[0].cells];
    const view = tableViews.get(table.id) ?? { isUnfolded: false };
    if (headers[view.column]?.textContent !== view.title) view.direction = 0; // Another metric has other columns.
    tableViews.set(table.id, view);
    const button = (name, change) =>
      Object.assign(document.createElement("button"), {
        id: `${table.id}-${name}`,
        onclick() {
          Object.assign(view, change());
          arrange(table, rows, unfold);
        },
      });

    let unfold = null;
    if (rows.length > SHOWN_WHEN_FOLDED + 2 && !("unfolded" in table.dataset)) {
      unfold = Object.assign(button("unfold", () => ({ isUnfolded: !view.isUnfolded })), { className: "unfold" });
      (table.closest(".scroll") ?? table).after(unfold);
    }
    headers.forEach((header, column) => {
      // Up, down, and then as the daemon had it.
      const nextDirection = () => (view.column === column ? { 1: -1, "-1": 0, 0: 1 }[view.direction] : 1);
      const sort = button(column, () => ({ direction: nextDirection(), column, title: header.textContent }));
      sort.append(...header.childNodes);
      header.append(sort);
    });
    arrange(table, rows, unfold);
  }
}
