// The user's edits and their undo list. Coordinates are source pixels. Python does all measuring.

const NO_EDITS = { callipers: [], boxes: null, outline: null, roi: null };
const MOST_POINTS = 400;

const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const area = (box) => (box[2] - box[0]) * (box[3] - box[1]);
const inside = (box, [x, y]) => box[0] <= x && x <= box[2] && box[1] <= y && y <= box[3];
const spanning = (a, b) => [Math.min(a[0], b[0]), Math.min(a[1], b[1]), Math.max(a[0], b[0]), Math.max(a[1], b[1])];
export const corners = ([x0, y0, x1, y1]) => [[x0, y0], [x1, y0], [x1, y1], [x0, y1]];

function distanceToLine(point, [a, b]) {
  const [dx, dy] = [b[0] - a[0], b[1] - a[1]];
  const along = clamp(((point[0] - a[0]) * dx + (point[1] - a[1]) * dy) / (dx * dx + dy * dy || 1), 0, 1);
  return distance(point, [a[0] + along * dx, a[1] + along * dy]);
}

const edges = (points) => points.map((point, i) => [point, points[(i + 1) % points.length]]);

// The same outline with no edge longer than `step`, so that pulling it bends it smoothly.
function densified(points, step) {
  const perimeter = edges(points).reduce((sum, [a, b]) => sum + distance(a, b), 0);
  if (points.length > MOST_POINTS) return points;
  return edges(points).flatMap(([a, b]) => {
    const parts = Math.ceil(distance(a, b) / Math.max(step, perimeter / MOST_POINTS)) || 1;
    return Array.from({ length: parts }, (_, i) => a.map((value, axis) => value + ((b[axis] - value) * i) / parts));
  });
}

export class Marks {
  constructor(edits, send) {
    Object.assign(this, { edits: edits ?? NO_EDITS, send, history: [], selected: null });
  }

  // Until the user changes them, boxes, outline and ROI are the model's.
  get boxes() { return this.edits.boxes ?? this.data.boxes ?? []; }
  get outline() {
    // One point is a click, from which Python proposes the outline.
    const own = this.edits.outline;
    return own?.points.length === 1 ? this.data.editing.proposal ?? own : own ?? this.data.outline;
  }
  get roi() { return this.edits.roi ?? this.data.editing?.roi; }

  // Starts a drag with a tool. Returns what to call with each later position, and at the end.
  begin(tool, start, { frame, reach, label }) {
    const before = this.edits;
    this.selected = null;
    const change = this[`${tool}Drag`](start, { frame, reach, label });
    const selected = this.selected;
    let moved = false;
    return {
      move: (point) => {
        moved ||= distance(point, start) > reach / 3;
        if (moved) this.edits = { ...before, ...change(point.map((value, axis) => clamp(value, 0, this.data.size[axis]))) };
      },
      end: (keep) => {
        const after = this.edits;
        this.edits = before;
        if (moved && keep && !this.#isDegenerate(after, reach / 3)) this.#commit(after);
        else if (keep && !moved && tool === "outline" && !selected) this.#click(start, frame);
        else this.selected = moved ? null : selected;
      },
    };
  }

  calliperDrag(start, { frame, reach }) {
    const { callipers } = this.edits;
    const index = callipers.findLastIndex((each) => each.frame === frame && distanceToLine(start, each.ends) < reach);
    const held = index < 0 ? -1 : callipers[index].ends.findIndex((end) => distance(end, start) < reach);
    const fixed = held < 0 ? this.#within(start) : callipers[index].ends[1 - held];
    if (index >= 0) this.selected = { kind: "calliper", index };
    return (point) => {
      this.selected = { kind: "calliper", index: held < 0 ? callipers.length : index };
      return { callipers: callipers.toSpliced(this.selected.index, 1, { frame, ends: [fixed, point] }) };
    };
  }

  // A stone lies inside the gallbladder's box, so a drag there draws. Only a box that was clicked first moves.
  boxDrag(start, { frame, reach, label }) {
    const boxes = this.boxes;
    const grown = (box) => box.map((value, i) => value + (i < 2 ? -reach : reach));
    const under = boxes.filter((each) => each.slice === frame && inside(grown(each.box), start));
    const held = under.find((each) => each === this.lastBox);
    const clicked = under.sort((a, b) => area(a.box) - area(b.box))[0];
    if (clicked) this.selected = { kind: "box", index: boxes.indexOf(clicked) };
    this.lastBox = clicked;
    const reshape = held ? this.#reshaping(held.box, start, reach) : (point) => spanning(this.#within(start), point);
    return (point) => {
      this.selected = { kind: "box", index: held ? boxes.indexOf(held) : boxes.length };
      this.lastBox = { slice: frame, label: held?.label ?? label, box: reshape(point), score: null };
      return { boxes: boxes.toSpliced(this.selected.index, 1, this.lastBox) };
    };
  }

  outlineDrag(start, { frame, reach }) {
    const present = this.outline?.frame === frame ? this.outline.points : [];
    if (edges(present).some((edge) => distanceToLine(start, edge) < 1.5 * reach)) {
      this.selected = { kind: "outline" };
      const points = densified(present, reach / 2);
      return (point) => {
        // The pull spreads wider as it grows, so the outline does not fold over itself.
        const spread = Math.max(2 * reach, distance(point, start));
        const pulled = (each) => {
          const share = Math.exp(-((distance(each, start) / spread) ** 2));
          return this.#within(each.map((value, axis) => value + share * (point[axis] - start[axis])));
        };
        return { outline: { frame, points: points.map(pulled) } };
      };
    }
    const points = [this.#within(start)];
    let closed = false;
    return (point) => {
      this.selected = { kind: "outline" };
      // A hand that runs on past its start would cross its own line.
      closed ||= points.length > 8 && distance(point, points[0]) < reach;
      if (!closed && points.length < 2 * MOST_POINTS && distance(point, points.at(-1)) > reach / 2) points.push(point);
      return { outline: { frame, points: [...points] } };
    };
  }

  // The model runs again on a new region, so corrections to its last answer go.
  roiDrag(start, { reach }) {
    this.selected = { kind: "roi" };
    const held = this.roi && (inside(this.roi, start) || corners(this.roi).some((each) => distance(each, start) < reach));
    const reshape = held ? this.#reshaping(this.roi, start, reach) : (point) => spanning(this.#within(start), point);
    return (point) => ({ roi: reshape(point), boxes: null, outline: null });
  }

  relabel(label) {
    if (this.selected?.kind !== "box") return;
    this.lastBox = { ...this.boxes[this.selected.index], label, score: null };
    this.#commit({ ...this.edits, boxes: this.boxes.with(this.selected.index, this.lastBox) });
  }

  remove() {
    const { kind, index } = this.selected ?? {};
    const change = {
      calliper: () => ({ callipers: this.edits.callipers.toSpliced(index, 1) }),
      box: () => ({ boxes: this.boxes.toSpliced(index, 1) }),
      outline: () => ({ outline: { frame: this.outline.frame, points: [] } }),
      roi: () => this.edits.roi && { roi: null, boxes: null, outline: null },
    }[kind]?.();
    this.deselect();
    if (change) this.#commit({ ...this.edits, ...change });
  }

  // A viewer that was opened on earlier edits has no list of them, and goes back to none.
  get canUndo() { return this.history.length > 0 || JSON.stringify(this.edits) !== JSON.stringify(NO_EDITS); }

  undo() {
    if (!this.canUndo) return;
    this.deselect();
    this.edits = this.history.pop() ?? NO_EDITS;
    this.send(this.edits);
  }

  deselect() {
    this.selected = this.lastBox = null;
  }

  #click(point, frame) {
    if (inside([0, 0, ...this.data.size], point)) this.#commit({ ...this.edits, outline: { frame, points: [point] } });
  }

  #commit(edits) {
    this.history.push(this.edits);
    this.edits = edits;
    this.send(edits);
  }

  #isDegenerate(edits, least) {
    const { kind, index } = this.selected ?? {};
    const box = kind === "box" ? edits.boxes[index].box : kind === "roi" && edits.roi;
    if (box) return Math.min(box[2] - box[0], box[3] - box[1]) < Math.min(least, 1);
    return kind === "outline" && edits.outline.points.length < 3;
  }

  #within(point) {
    return point.map((value, axis) => clamp(value, 0, this.data.size[axis]));
  }

  // A corner resizes. Anywhere else moves the box, which stays inside the image.
  #reshaping(box, start, reach) {
    const near = Math.min(reach, Math.hypot(box[2] - box[0], box[3] - box[1]) / 4);
    const corner = corners(box).findIndex((each) => distance(each, start) < near);
    if (corner >= 0) return (point) => spanning(corners(box)[(corner + 2) % 4], point);
    return (point) => {
      const shift = [0, 1].map((axis) => clamp(point[axis] - start[axis], -box[axis], this.data.size[axis] - box[axis + 2]));
      return box.map((value, i) => value + shift[i % 2]);
    };
  }
}
