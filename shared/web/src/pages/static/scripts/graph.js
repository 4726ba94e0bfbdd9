// Panning and zooming a graph, by pointer, wheel, two fingers and keys.

const view = { x: 0, y: 0, scale: 1 };
const canvas = () => one(".canvas > svg");
const MARGIN = 28;
/** Below this, titles cannot be read, so a large graph opens on a part of itself. */
const READABLE = 0.62;

function moveView(change) {
  Object.assign(view, change);
  one(":scope > g", canvas()).setAttribute("transform", `translate(${view.x} ${view.y}) scale(${view.scale})`);
}

const panBy = (x, y) => moveView({ x: view.x + x, y: view.y + y });

function zoomBy(factor, about) {
  const frame = canvas().getBoundingClientRect();
  const [x, y] = about ? [about.clientX - frame.x, about.clientY - frame.y] : [frame.width / 2, frame.height / 2];
  const scale = Math.min(Math.max(view.scale * factor, 0.005), 2.5);
  moveView({ x: x - ((x - view.x) * scale) / view.scale, y: y - ((y - view.y) * scale) / view.scale, scale });
}

function fit(smallest) {
  const frame = canvas().getBoundingClientRect();
  const { width, height } = canvas().dataset;
  const scale = Math.max(Math.min((frame.width - 2 * MARGIN) / width, (frame.height - 2 * MARGIN) / height, 1.1), smallest);
  const subject = [".found", ".failed:not(.open)", ".running:not(.open)", ""].map((kind) => one(`.node${kind}`)).find(Boolean);
  const spot = subject.transform.baseVal.consolidate().matrix;
  const offset = (room, size, at) => {
    const spare = room - size * scale;
    return spare >= 0 ? spare / 2 : Math.min(MARGIN, Math.max(room / 2 - at * scale, spare - MARGIN));
  };
  moveView({ x: offset(frame.width, width, spot.e + 80), y: offset(frame.height, height, spot.f), scale });
}

const viewKeys = {
  ArrowLeft: () => panBy(80, 0),
  ArrowRight: () => panBy(-80, 0),
  ArrowUp: () => panBy(0, 80),
  ArrowDown: () => panBy(0, -80),
  "+": () => zoomBy(1.25),
  "=": () => zoomBy(1.25),
  "-": () => zoomBy(0.8),
  0: () => fit(0),
};

on("click", "[data-key]", (button) => viewKeys[button.dataset.key]());
on("keydown", ".canvas > svg", (_, event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (viewKeys[key]) viewKeys[key]();
  else if ((key === "Enter" || key === " ") && target.dataset.flip) target.dispatchEvent(new MouseEvent("click"));
  else return;
  event.preventDefault();
});

const pointers = new Map();
let dragged = 0;

on("pointerdown", ".canvas > svg", (_, event) => {
  if (event.button === 0) pointers.set(event.pointerId, event);
  dragged = 0;
});
on("dragstart", ".canvas", (_, event) => event.preventDefault());
for (const type of ["pointerup", "pointercancel"]) addEventListener(type, (event) => pointers.delete(event.pointerId));

addEventListener("pointermove", (event) => {
  const last = pointers.get(event.pointerId);
  if (!last) return;
  const apart = (from, to) => Math.hypot(from.clientX - to.clientX, from.clientY - to.clientY);
  const other = [...pointers.values()].find((pointer) => pointer !== last);
  if (other) zoomBy(apart(event, other) / apart(last, other), other);
  else panBy(event.clientX - last.clientX, event.clientY - last.clientY);
  dragged += apart(event, last);
  pointers.set(event.pointerId, event);
});

// The end of a drag is not a click on the task under the pointer.
addEventListener(
  "click",
  (event) => {
    if (dragged > 5) {
      event.preventDefault();
      event.stopPropagation();
    }
    dragged = 0;
  },
  true,
);

for (const type of ["pointerover", "focusin"]) {
  on(type, ".canvas > svg", (_, { target }) => {
    const node = target.closest(".node");
    all(".arrows .lit").forEach((arrow) => arrow.classList.remove("lit"));
    if (node) all(`.arrows [data-ends~="${node.dataset.node}"]`).forEach((arrow) => arrow.classList.add("lit"));
  });
}

on("focusin", ".node:focus-visible", (node) => {
  const [box, frame] = [node.getBoundingClientRect(), canvas().getBoundingClientRect()];
  const within = (low, high) => Math.max(low + MARGIN, 0) + Math.min(high - MARGIN, 0);
  panBy(within(frame.left - box.left, frame.right - box.right), within(frame.top - box.top, frame.bottom - box.bottom));
});

function turnWheel(event) {
  event.preventDefault();
  if (event.ctrlKey || event.metaKey) zoomBy(Math.exp(-Math.max(Math.min(event.deltaY, 25), -25) / 100), event);
  else panBy(-event.deltaX, -event.deltaY);
}

let fittedShape;

/** A change of state leaves the view alone. A change of shape fits it again. */
function showGraph() {
  const shape = canvas() && `${canvas().dataset.width} ${canvas().dataset.height}`;
  canvas()?.addEventListener("wheel", turnWheel, { passive: false });
  if (shape) shape === fittedShape ? moveView({}) : fit(READABLE);
  fittedShape = shape;
}

whenParsed(showGraph);
document.addEventListener("refreshed", showGraph);
