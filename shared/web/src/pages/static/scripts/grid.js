// A grid has too many cells to send a link for each. One link moves to the cell that is pointed at.

const cellLink = element("a", {});
cellLink.dataset.added = "yes";

function linkCell(cell) {
  const row = cell.parentElement;
  const run = one("a", row.closest("table").tHead.rows[1].cells[cell.cellIndex]);
  const { task, group } = row.dataset;
  cellLink.href = task ? `${run.href}/tasks/${encodeURIComponent(task)}` : `${run.href}/tasks?search=${encodeURIComponent(group)}`;
  const state = cell.className === "none" ? "no status" : cell.className.replaceAll("_", " ");
  cellLink.title = cellLink.ariaLabel = `${task ?? group}: ${state}\n${run.dataset.run}`;
  if (cellLink.parentElement !== cell) cell.append(cellLink);
  return cellLink;
}

on("pointerover", ".grid tbody td[class]", linkCell);
on("click", ".grid tbody td[class]", (cell, { target }) => target === cell && linkCell(cell).click());

const gridSteps = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

on("keydown", ".grid tbody :is(td, th)", (from, event) => {
  if (!gridSteps[event.key] || event.altKey) return;
  event.preventDefault();
  const [down, right] = gridSteps[event.key];
  const { rows } = from.closest("tbody");
  let [row, column, cell] = [from.parentElement.sectionRowIndex, from.cellIndex];
  do cell = rows[(row += down)]?.cells[(column += right)];
  while (cell?.matches("td:not([class])"));
  if (cell) (column ? linkCell(cell) : one("a, button", cell)).focus();
});

whenParsed(() => one(".grid-frame")?.scrollTo({ left: one(".grid").offsetWidth }));
