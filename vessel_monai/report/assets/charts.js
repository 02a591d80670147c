"use strict";

// Children are elements or plain text, so nothing from a file name or a card is ever read as markup.
function fill(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(key, value);
    else node.setAttribute(key, value);
  }
  node.append(...children.flat().filter(child => child !== null && child !== undefined && child !== false));
  return node;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const panel = (title, ...children) => html("div", { class: "panel" }, html("h3", {}, title), ...children);

function shown(value) {
  if (typeof value === "number") return String(Math.abs(value) >= 100 ? Math.round(value) : +value.toPrecision(3));
  return typeof value === "boolean" ? (value ? "yes" : "no") : value ?? "–";
}

function tableOf(columns, rows) {
  const line = (tag, values) => html("tr", {}, values.map((value, i) => html(tag, { class: i ? "number" : "" }, shown(value))));
  return html("table", {}, columns && html("thead", {}, line("th", columns)), html("tbody", {}, rows.map(row => line("td", row))));
}

function pointerIn(drawing, event) {
  return new DOMPoint(event.clientX, event.clientY).matrixTransform(drawing.getScreenCTM().inverse());
}

function ticks(highest) {
  const power = 10 ** Math.floor(Math.log10(highest / 4));
  const step = power * [1, 2, 5, 10].find(factor => highest / (factor * power) <= 5);
  return Array.from({ length: Math.floor(highest / step) + 1 }, (_, i) => i * step);
}

// Returns the chart's panel, which has a method `pointAt(x)`. `onPoint` hears of the x under a pressed pointer.
function drawChart({ title, x_label, x, y, style }, onPoint) {
  const [left, right, top, bottom] = [40, 308, 8, 116];
  const widest = x.at(-1) || 1, highest = 1.08 * y.reduce((most, value) => Math.max(most, value), 0) || 1;
  const across = value => left + (right - left) * value / widest, down = value => bottom - (bottom - top) * value / highest;
  const marks = style === "bars"
    ? y.map((value, i) => svg("rect", { x: across(x[i]), y: down(value), width: 0.9 * (across(x[i + 1]) - across(x[i])), height: bottom - down(value) }))
    : svg("path", { class: "curve", d: y.map((value, i) => value === null ? "" : `${(y[i - 1] ?? null) === null ? "M" : "L"}${across(x[i])} ${down(value)}h0`).join("") });
  const cursor = svg("line", { class: "cursor", y1: top, y2: bottom, visibility: "hidden" });
  const point = event => event.buttons && onPoint?.(Math.min(Math.max((pointerIn(drawing, event).x - left) / (right - left), 0), 1) * widest);
  const drawing = svg("svg", { class: onPoint ? "chart clickable" : "chart", viewBox: "0 0 320 150", role: "img", "aria-label": title, pointerdown: point, pointermove: point },
    ticks(highest).map(value => svg("line", { class: "rule", x1: left, x2: right, y1: down(value), y2: down(value) })),
    ticks(highest).map(value => svg("text", { x: left - 5, y: down(value) + 4, "text-anchor": "end" }, shown(value))),
    ticks(widest).map(value => svg("text", { x: across(value), y: bottom + 14, "text-anchor": "middle" }, shown(value))),
    svg("text", { x: (left + right) / 2, y: bottom + 30, "text-anchor": "middle" }, x_label), marks, cursor);
  return Object.assign(panel(title, drawing), {
    pointAt: value => fill(cursor, { x1: across(value), x2: across(value), visibility: "visible" }, []),
  });
}
