
// A layer that is switched off stays off from case to case.
const switchedOff = new Set();
const stored = id => JSON.parse(document.getElementById(id)?.textContent ?? "null");

function showCase(row, index) {
  const name = row.querySelector(".name").textContent, card = stored(`card-${index}`);
  const facts = Object.entries(JSON.parse(row.dataset.facts));
  const measurements = facts.length > 0 && panel("Measurements", tableOf(null, facts));
  const content = card ? drawCard(card, stored(`frames-${index}`) ?? [], measurements) : measurements && [
    html("p", { class: "hint" }, "This page holds no picture of this case. See its files in the results folder."), measurements];
  const section = document.getElementById("case");
  section.replaceChildren();
  fill(section, {}, [html("h2", {}, name), [...row.querySelectorAll(".reason")].map(reason => reason.cloneNode(true)), content]);
}

function drawCard(card, otherFrames, measurements) {
  const viewer = new Viewer(card, otherFrames);
  const maps = card.maps?.length > 0 && html("div", { class: "maps panel" }, card.maps.map(map => drawMap(map, card, viewer)));
  const tree = card.branches?.length ? drawTree(card, viewer) : [];
  const charts = (card.charts ?? []).map(chart => {
    const drawn = drawChart(chart, chart.style === "frames" ? index => viewer.showNearest(index) : null);
    if (chart.style === "frames") viewer.listeners.push(drawn.pointAt);
    return drawn;
  });
  if (card.fovea) {
    const line = svg("line", { class: "guide", x1: card.fovea.column + 0.5, x2: card.fovea.column + 0.5, y2: card.size[1], "stroke-dasharray": "4 4" });
    viewer.addLayer("Fovea", "#fff", line, card.fovea.b_scan);
  }
  viewer.showNearest(card.frame.index);
  const tables = (card.tables ?? []).map(table => panel(table.title, tableOf(table.columns, table.rows)));
  const hasMore = charts.length + tree.length + tables.length > 1;
  return [maps, html("div", { class: "layout" },
    html("div", { class: "stack" }, viewer.element, hasMore && measurements), html("div", { class: "stack" }, charts, tree, tables, !hasMore && measurements))];
}

class Viewer {
  constructor(card, otherFrames) {
    const [width, height] = card.size;
    this.card = card;
    this.frames = [card.frame, ...otherFrames].sort((a, b) => a.index - b.index);
    this.listeners = [];
    this.image = svg("image", { width, height, preserveAspectRatio: "none" });
    this.picture = svg("svg", { id: "picture", viewBox: `0 0 ${width} ${height}` }, this.image);
    if (card.stretched) fill(this.picture, { class: "stretched", preserveAspectRatio: "none" }, []);
    this.switches = html("div", { class: "controls" });
    this.masks = card.layers.map(({ name, colour }) => this.addLayer(name, colour, this.image.cloneNode()));
    this.caption = html("span", { id: "frame" });
    this.slider = html("input", { id: "slider", type: "range", max: this.frames.length - 1, "aria-label": card.frame_name, input: () => this.show() });
    this.slider.hidden = this.frames.length === 1;
    this.element = html("div", { class: "panel" }, this.switches, this.picture,
      card.frame_count > 1 && html("div", { class: "controls" }, this.slider, this.caption));
  }

  // With `onlyFrame`, the layer belongs to that frame and is hidden on the others.
  addLayer(name, colour, content, onlyFrame) {
    const group = svg("g", { "data-layer": name }, content);
    const apply = () => group.toggleAttribute("hidden", !box.checked || (onlyFrame ?? this.index) !== this.index);
    const change = () => { switchedOff[box.checked ? "delete" : "add"](name); apply(); };
    const box = html("input", { type: "checkbox", name, change });
    box.checked = !switchedOff.has(name);
    box.style.accentColor = colour;
    this.listeners.push(apply);
    this.switches.append(html("label", {}, box, name));
    this.picture.append(group);
    return content;
  }

  showNearest(index) {
    const gaps = this.frames.map(frame => Math.abs(frame.index - index));
    this.slider.value = gaps.indexOf(Math.min(...gaps));
    this.show();
  }

  show() {
    const frame = this.frames[this.slider.value];
    this.index = frame.index;
    this.image.setAttribute("href", frame.image);
    this.masks.forEach((mask, i) => mask.setAttribute("href", frame.layers[i]));
    this.caption.textContent = `${this.card.frame_name} ${frame.index} of 0–${this.card.frame_count - 1}`;
    this.listeners.forEach(listener => listener(frame.index));
  }
}

// Centrelines and candidates on the picture. Returns the panels for the chosen branch's profile and the candidates.
function drawTree({ branches, marks, unit, size, frame }, viewer) {
  const profile = html("div", { id: "profile" }), dot = svg("circle", { class: "cursor", r: size[0] / 160 });
  const highlight = (nodes, chosen) => nodes.forEach((node, i) => node.classList.toggle("chosen", i === chosen));

  function chooseBranch(index, point) {
    const { column, row, length, diameter } = branches[index], step = length / Math.max(diameter.length - 1, 1);
    const gaps = column.map((value, i) => Math.hypot(value - point.x, row[i] - point.y));
    const pointAt = position => {
      const i = Math.round(position / step);
      chart.pointAt(position);
      fill(dot, { cx: column[i] + 0.5, cy: row[i] + 0.5 }, []);
    };
    const x = diameter.map((_, i) => i * step);
    const chart = drawChart({ title: `Diameter of branch ${index} (${unit})`, x_label: `Position (${unit})`, x, y: diameter }, pointAt);
    pointAt(step * gaps.indexOf(Math.min(...gaps)));
    profile.replaceChildren(chart);
    highlight(lines, index);
  }

  function chooseMark(index) {
    chooseBranch(marks[index].branch, { x: marks[index].column, y: marks[index].row });
    highlight(rings, index);
    highlight(rows, index);
    viewer.showNearest(frame.index);
  }

  const lines = branches.map(({ column, row }, index) => {
    const points = column.map((value, i) => `${value + 0.5},${row[i] + 0.5}`).join(" ");
    return svg("g", { class: "branch", click: event => chooseBranch(index, pointerIn(viewer.picture, event)) },
      svg("polyline", { class: "centreline", points }), svg("polyline", { class: "reach", points }));
  });
  const rings = marks.map(({ column, row, radius, label, caution, notable }, index) =>
    svg("g", { class: `mark ${caution ? "unreliable" : ""} ${notable ? "" : "mild"}`, click: () => chooseMark(index) },
      svg("circle", { cx: column + 0.5, cy: row + 0.5, r: radius }),
      svg("text", { x: Math.min(column + radius, 0.92 * size[0]), y: Math.max(row - radius, size[0] / 36), "font-size": size[0] / 36 }, label)));
  const list = tableOf(["Narrowing", `Minimal (${unit})`, `Reference (${unit})`, "Reliable"],
    marks.map(mark => [mark.label, mark.minimal, mark.reference, !mark.caution]));
  list.className = "choices";
  const rows = [...list.tBodies[0].rows].map((row, index) => fill(row, { title: marks[index].caution ?? "", click: () => chooseMark(index) }, []));

  viewer.addLayer("Centrelines", "#facc15", svg("g", {}, lines, dot), frame.index);
  if (marks.length) {
    viewer.addLayer("Candidates", "#ff5470", svg("g", {}, rings), frame.index);
    chooseMark(Math.max(marks.findIndex(mark => !mark.caution), 0));
    return [profile, panel("Stenosis candidates", list)];
  }
  const longest = branches.reduce((best, branch, i) => branch.length > branches[best].length ? i : best, 0);
  chooseBranch(longest, { x: branches[longest].column[0], y: branches[longest].row[0] });
  return [profile];
}

function drawMap({ title, image, colours, ends }, card, viewer) {
  const [columns, bScans] = [card.size[0], card.frame_count];
  const [across, between] = card.map_pitch, [width, height] = [columns * across, bScans * between];
  const cursor = svg("line", { class: "cursor", x2: width });
  viewer.listeners.push(index => fill(cursor, { y1: (index + 0.5) * between, y2: (index + 0.5) * between }, []));
  const point = event => event.buttons && viewer.showNearest(pointerIn(drawing, event).y / between - 0.5);
  const drawing = svg("svg", { class: "map", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title, pointerdown: point, pointermove: point },
    svg("image", { href: image, width, height, preserveAspectRatio: "none" }), cursor);
  if (card.grid) {
    const spokes = [[1, 1], [1, -1], [-1, 1], [-1, -1]].map(([x, y]) => `M${x * 0.354} ${y * 0.354}L${x * 2.121} ${y * 2.121}`).join("");
    const centre = [(card.fovea.column + 0.5) * across, (card.fovea.b_scan + 0.5) * between], em = width / 240;
    // A name stands in its outer sector, or as near to it as a small scan allows.
    const within = (offset, axis, margin) => Math.min(Math.max(offset, margin - centre[axis]), [width, height][axis] - margin - centre[axis]);
    const names = [[0, -2.25], [2.25, 0], [0, 2.25], [-2.25, 0]].map(([x, y], i) =>
      svg("text", { transform: `translate(${within(x, 0, 28 * em)} ${within(y, 1, 8 * em)}) scale(${em})` }, card.grid[i]));
    const grid = svg("g", { class: "guide", transform: `translate(${centre})` },
      [0.5, 1.5, 3].map(r => svg("circle", { r })), svg("path", { d: spokes }), names);
    drawing.append(grid);
  }
  const scale = html("div", { class: "scale" });
  scale.style.background = `linear-gradient(to right, ${colours})`;
  return html("div", {}, html("h3", {}, title), drawing, scale, html("div", { class: "ends" }, ends.map(end => html("span", {}, end))));
}
