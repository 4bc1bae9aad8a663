// Reads a window on all charts at once, by pointer, touch or keyboard, and zooms to a range.
import { go } from "./refresh.js";

const DRAG = 6; // pixels that tell a drag from a click

let points, readings; // each window as { x, start, end, caption }, and each plot's words for it
let chosen = null; // the start of the window that is being read, which outlasts a refresh
let press = null;

function take() {
  const listed = JSON.parse(document.getElementById("view")?.dataset.points ?? "[]");
  points = listed.map(([x, start, end, caption]) => ({ x, start, end, caption }));
  const plots = [...document.querySelectorAll(".plot")];
  readings = new Map(plots.map((plot) => [plot, JSON.parse(plot.dataset.readings)]));
  read(current());
}

const current = () => points.findIndex((point) => point.start === chosen);
const within = (index) => Math.max(0, Math.min(points.length - 1, index));

function address(changes) {
  const query = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(changes)) {
    if (value) query.set(name, value);
    else query.delete(name);
  }
  return `?${query}`;
}

function read(index) {
  const point = points[index];
  chosen = point?.start ?? null;
  for (const [plot, words] of readings) {
    const [cursor, readout] = [plot.querySelector(".cursor"), plot.nextElementSibling];
    const [value, link] = readout.children;
    cursor.hidden = link.hidden = !point;
    value.textContent = point ? words[index] || "no value" : "";
    link.textContent = point?.caption ?? "";
    if (!point) continue;
    cursor.style.left = `${point.x}%`;
    link.setAttribute("href", address({ at: point.start, skip: "" }));
    plot.setAttribute("aria-valuenow", index + 1);
    plot.setAttribute("aria-valuetext", `${value.textContent}, ${point.caption}`);
  }
}

function nearest(plot, event) {
  const box = plot.getBoundingClientRect();
  const x = (100 * (event.clientX - box.left)) / box.width;
  const distances = points.map((point) => Math.abs(point.x - x));
  return distances.indexOf(Math.min(...distances));
}

function open(index) {
  go(address({ at: points[index].start, skip: "" }));
}

function zoom(one, other) {
  const [first, last] = [Math.min(one, other), Math.max(one, other)].map((i) => points[within(i)]);
  go(address({ start: first.start, end: last.end, last: "", at: "" }));
}

function onPlots(type, handle) {
  document.addEventListener(type, (event) => {
    const plot = event.target.closest?.(".plot");
    if (plot && points.length) handle(plot, event);
  });
}

function release(plot) {
  plot.querySelector(".brush").hidden = true;
  press = null;
}

// A finger only reads, since it cannot point without pressing. The caption then opens the window.
onPlots("pointerdown", (plot, event) => {
  read(nearest(plot, event));
  if (event.pointerType === "touch" || event.button) return;
  press = { index: current(), x: event.clientX };
  plot.setPointerCapture(event.pointerId);
});
onPlots("pointermove", (plot, event) => {
  read(nearest(plot, event));
  if (!press) return;
  const [brush, ends] = [plot.querySelector(".brush"), [within(press.index), current()]];
  const [left, right] = ends.map((index) => points[index].x).sort((a, b) => a - b);
  Object.assign(brush.style, { left: `${left}%`, width: `${right - left}%` });
  brush.hidden = false;
});
onPlots("pointerup", (plot, event) => {
  if (!press) return;
  if (Math.abs(event.clientX - press.x) < DRAG) open(nearest(plot, event));
  else zoom(press.index, nearest(plot, event));
  release(plot);
});
onPlots("pointercancel", release);
onPlots("focusin", () => read(chosen === null ? points.length - 1 : current()));
onPlots("keydown", (_, event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const index = chosen === null ? points.length - 1 : current();
  const [leap, reach] = [Math.ceil(points.length / 10), Math.floor(points.length / 4)];
  const move = (step) => () => read(within(index + step));
  const closer = () => zoom(index - reach, index + reach);
  const act = {
    ArrowLeft: move(-1),
    ArrowRight: move(1),
    PageUp: move(leap),
    PageDown: move(-leap),
    Home: move(-points.length),
    End: move(points.length),
    Escape: () => read(-1),
    Enter: () => open(index),
    "+": closer,
    "=": closer,
    "-": () => document.getElementById("zoom-out").click(),
  }[event.key];
  if (!act) return;
  event.preventDefault();
  act();
});

document.addEventListener("redrawn", take);
take();
