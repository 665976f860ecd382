// Drawing the findings and the user's marks over the image.

import { corners } from "./marks.js";

// Okabe and Ito's colours, which readers with any colour vision can tell apart.
const STYLES = {
  liver: ["#56b4e9", "Liver"],
  gallbladder: ["#00c896", "Gallbladder"],
  spine: ["#cc79a7", "Spine"],
  granular_stone: ["#ffb000", "Stone"],
  muddy_stone: ["#ff7a33", "Sand"],
};
const CALLIPER = "#f0e442";

export function drawOverlay(context, { marks, data, frame, tool, toScreen }) {
  const stroke = (points, colour, { closed = true, dashed = false, selected = false } = {}) => {
    context.beginPath();
    points.forEach((point) => context.lineTo(...toScreen(point)));
    if (closed) context.closePath();
    context.setLineDash(dashed ? [6, 4] : []);
    Object.assign(context, { strokeStyle: colour, lineWidth: selected ? 2.5 : 1.5 });
    context.stroke();
  };
  const handles = (points, colour) => {
    context.fillStyle = colour;
    for (const [x, y] of points.map(toScreen)) context.fillRect(x - 3, y - 3, 6, 6);
  };
  const write = (text, point, colour, [dx, dy]) => {
    const [x, y] = toScreen(point);
    context.setLineDash([]);
    Object.assign(context, { font: "12px sans-serif", fillStyle: colour, strokeStyle: "#000", lineWidth: 3, lineJoin: "round" });
    context.strokeText(text, x + dx, y + dy);
    context.fillText(text, x + dx, y + dy);
  };
  const isSelected = (kind, index) => marks.selected?.kind === kind && marks.selected.index === index;

  if (tool === "roi" && marks.roi) {
    stroke(corners(marks.roi), "#fff", { dashed: true });
    handles(corners(marks.roi), "#fff");
  }
  marks.boxes.forEach(({ slice, label, box, score }, index) => {
    if (slice !== frame) return;
    const [colour, name] = STYLES[label];
    const selected = isSelected("box", index);
    stroke(corners(box), colour, { selected });
    if (selected) handles(corners(box), colour);
    const text = score === null ? name : `${name} ${Math.round(score * 100)}%`;
    if (label.endsWith("stone")) write(text, box.slice(2), colour, [3, 10]);
    else write(text, box.slice(0, 2), colour, [0, -4]);
  });
  if (marks.outline?.frame === frame) stroke(marks.outline.points, STYLES.gallbladder[0], { selected: isSelected("outline") });

  // A calliper that is being dragged has no length yet: that comes back from Python.
  const measured = (each) => data.lines.find((line) => String(line.ends) === String(each.ends));
  const lines = data.editing
    ? [
        ...marks.edits.callipers.map((each) => ({ ...each, kind: "calliper", text: measured(each)?.text })),
        ...data.lines.filter((line) => line.kind === "axis"),
      ]
    : data.lines;
  lines.forEach(({ kind, ends, text, frame: on }, index) => {
    if (on !== frame) return;
    const colour = kind === "axis" ? STYLES.liver[0] : CALLIPER;
    stroke(ends, colour, { closed: false, dashed: kind === "axis", selected: isSelected(kind, index) });
    if (kind === "calliper") handles(ends, colour);
    const end = ends[0][0] > ends[1][0] ? ends[0] : ends[1];
    if (text) write(text, end, colour, [7, 4]);
  });
}
