// The viewer's state, and the picture that follows from it. Nothing here causes a rerun but a finished edit.

import { Frames, Painter } from "./frames.js";
import { listen } from "./input.js";
import { Marks } from "./marks.js";
import { drawOverlay } from "./overlay.js";

// Width and level.
const HOUNSFIELD_PRESETS = { Abdomen: [400, 50], Liver: [150, 60], Bone: [1800, 400], Lung: [1500, -600] };
const PICTURE_PRESETS = { "As stored": [255, 127.5], Brighter: [170, 85], "More contrast": [150, 110] };
const MOST_SCREEN_PIXELS_A_PIXEL = 40;
const viewers = new Set();

export function show({ parentElement, data, setTriggerValue }) {
  // Streamlit calls this again after each rerun, with the same parent.
  parentElement.viewer ??= new Viewer(parentElement.querySelector(".viewer"));
  parentElement.viewer.update(data, setTriggerValue);
}

class Viewer {
  constructor(root) {
    Object.assign(this, { root, canvas: root.querySelector("canvas"), tool: "pan", overlay: true, playing: false });
    Object.assign(this, { painter: new Painter(), heatPainter: new Painter() });
    listen(this);
    new ResizeObserver(() => (root.isConnected ? this.changed() : this.close())).observe(this.canvas);
  }

  part(selector) {
    return this.root.querySelector(selector);
  }

  update(data, setTriggerValue) {
    const previous = this.data;
    Object.assign(this, { data, setTriggerValue });
    viewers.add(this);
    if (previous?.image.url !== data.image.url || this.frames.closed) this.open();
    if (previous?.heat?.url !== data.heat?.url) this.heat = data.heat && new Frames(data.heat, () => this.changed());
    if (!this.marks || previous.editing?.identity !== data.editing?.identity) {
      const send = (edits) => this.setTriggerValue("edits", { identity: data.editing.identity, edits });
      this.marks = new Marks(data.editing?.edits, send);
    }
    this.marks.data = data;
    if (!this.tools.includes(this.tool)) this.tool = "pan";
    this.changed();
  }

  open() {
    if (this.frames) this.frames.closed = true;
    this.frames = new Frames(this.data.image, () => this.changed());
    Object.assign(this, { frame: this.data.start, shown: null, window: null, redFree: false, playing: false });
    // The centre is a share of the source's size, and the zoom is relative to fitting it.
    this.view = this.linked[0]?.view ?? { centre: [0.5, 0.5], zoom: 1 };
  }

  close() {
    viewers.delete(this);
    this.frames.closed = true;
    this.playing = false;
  }

  get tools() { return ["pan", "window", ...(this.data.editing?.tools ?? [])]; }
  get presets() { return this.shown?.hounsfield ? HOUNSFIELD_PRESETS : PICTURE_PRESETS; }
  get linked() {
    return [...viewers].filter((each) => each !== this && each.root.isConnected && each.data.link && each.data.link === this.data.link);
  }

  // Screen pixels for one source pixel, across and down.
  get scale() {
    const [width, height] = this.data.size;
    const across = this.view.zoom * Math.min(this.canvas.clientWidth / width, this.canvas.clientHeight / (height * this.data.aspect));
    return [across, across * this.data.aspect];
  }

  get middle() { return [this.canvas.clientWidth / 2, this.canvas.clientHeight / 2]; }

  toScreen(point) {
    const { scale, middle } = this;
    return point.map((value, axis) => (value - this.view.centre[axis] * this.data.size[axis]) * scale[axis] + middle[axis]);
  }

  toSource(point) {
    const { scale, middle } = this;
    return point.map((value, axis) => (value - middle[axis]) / scale[axis] + this.view.centre[axis] * this.data.size[axis]);
  }

  setView(view) {
    for (const each of [this, ...this.linked]) each.set({ view });
  }

  pan(from, to) {
    const moved = (share, axis) => share - (to[axis] - from[axis]) / this.scale[axis] / this.data.size[axis];
    this.setView({ ...this.view, centre: this.view.centre.map((share, axis) => Math.min(1, Math.max(0, moved(share, axis)))) });
  }

  zoomBy(factor, around = this.middle) {
    const held = this.toSource(around);
    const zoom = this.view.zoom * Math.min(factor, MOST_SCREEN_PIXELS_A_PIXEL / this.scale[0]);
    this.view = { ...this.view, zoom: Math.max(0.1, zoom) };
    this.pan(this.toScreen(held), around);
  }

  // Linked series move by the same number of slices, each from its own key slice.
  scroll(by) {
    const within = (each, frame) => Math.min(each.frames.count - 1, Math.max(0, frame));
    const frame = within(this, this.frame + by);
    const moved = frame - this.frame;
    for (const each of this.linked) {
      const same = each.data.image.url === this.data.image.url;
      each.set({ frame: same ? frame : within(each, each.frame + moved) });
    }
    this.marks.deselect();
    this.set({ frame });
  }

  setWindow(window) {
    for (const each of [this, ...this.linked]) if (each.presets === this.presets) each.set({ window });
  }

  setPreset(name) {
    this.setWindow(this.presets[name]);
  }

  adjustWindow(dx, dy) {
    if (!this.window) return;
    const [width, level] = this.window;
    this.setWindow([Math.min(8000, Math.max(2, width * Math.exp(dx / 250))), level + (dy * width) / 400]);
  }

  setTool(tool) {
    if (!this.tools.includes(tool)) return;
    this.marks.deselect();
    this.set({ tool });
  }

  beginEdit(at, reachOnScreen) {
    this.set({ overlay: true, playing: false });
    const options = { frame: this.shownFrame, reach: reachOnScreen / this.scale[0], label: this.part(".label").value };
    return this.marks.begin(this.tool, this.toSource(at), options);
  }

  point(pointer) {
    this.set({ pointer });
  }

  act(action) {
    const { place } = this.data.image;
    const names = Object.keys(this.presets);
    const actions = {
      fit: () => this.setView({ centre: [0.5, 0.5], zoom: 1 }),
      native: () => this.shown && this.zoomBy(this.shown.width / (place[2] - place[0]) / this.scale[0] / devicePixelRatio),
      nextPreset: () => this.setPreset(names[(names.indexOf(this.part(".preset").value) + 1) % names.length]),
      redFree: () => (this.redFree = this.data.redFree && !this.redFree),
      overlay: () => (this.overlay = !this.overlay),
      play: () => this.play(),
      undo: () => this.marks.undo(),
      remove: () => this.marks.remove(),
      help: () => (this.part(".help").hidden = !this.part(".help").hidden),
      escape: () => {
        this.part(".help").hidden = true;
        this.marks.deselect();
      },
    };
    actions[action]();
    this.changed();
  }

  play() {
    clearInterval(this.timer);
    this.playing = !this.playing && this.frames.count > 1;
    this.timer = setInterval(() => {
      if (!this.playing) clearInterval(this.timer);
      else if (this.shownFrame === this.frame) this.scroll(((this.frame + 1) % this.frames.count) - this.frame);
    }, 1000 / this.data.framesPerSecond);
  }

  set(state) {
    Object.assign(this, state);
    this.changed();
  }

  changed() {
    this.drawing ??= requestAnimationFrame(() => {
      this.drawing = null;
      if (!this.data || !this.canvas.clientWidth) return;
      this.draw();
      this.label();
    });
  }

  // Until a frame arrives the last one stays, with its own marks and number.
  draw() {
    const loaded = this.frames.get(this.frame);
    if (loaded) Object.assign(this, { shown: loaded, shownFrame: this.frame });
    const { canvas, data, shown } = this;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const context = canvas.getContext("2d");
    context.reset();
    if (!shown) return;
    this.window ??= Object.values(this.presets)[0];
    context.scale(devicePixelRatio, devicePixelRatio);
    const lay = (picture, place) => {
      const [[x0, y0], [x1, y1]] = [place.slice(0, 2), place.slice(2)].map((corner) => this.toScreen(corner));
      // Shrinking must average, or small lesions drop out.
      context.imageSmoothingQuality = x1 - x0 < picture.width / 1.5 ? "high" : "low";
      context.drawImage(picture, x0, y0, x1 - x0, y1 - y0);
    };
    lay(this.painter.windowed(shown, this.window, this.redFree), data.image.place);
    if (data.reports && this.reported !== data) {
      this.reported = data;
      this.setTriggerValue("drawn", data.image.url);
    }
    if (!this.overlay) return;
    context.globalAlpha = this.part(".opacity").valueAsNumber;
    const heat = this.shownFrame === data.start && this.heat?.get(0);
    if (heat) lay(this.heatPainter.heat(heat), data.heat.place);
    drawOverlay(context, { marks: this.marks, data, frame: this.shownFrame, tool: this.tool, toScreen: (point) => this.toScreen(point) });
  }

  label() {
    const { data, shown, marks, root } = this;
    const pressed = { redFree: this.redFree, overlay: this.overlay, play: this.playing };
    for (const button of root.querySelectorAll("button")) {
      const { tool, action } = button.dataset;
      if (tool) button.hidden = !this.tools.includes(tool);
      if (tool || action in pressed) button.setAttribute("aria-pressed", tool ? tool === this.tool : pressed[action]);
    }
    this.part('[data-action="undo"]').disabled = !marks.canUndo;
    this.part('[data-action="remove"]').disabled = !marks.selected;
    const present = {
      ".edit": data.editing, ".label": this.tool === "box", '[data-action="redFree"]': data.redFree,
      ".frames": this.frames.count > 1, ".sides": data.oriented,
    };
    for (const [selector, wanted] of Object.entries(present)) this.part(selector).hidden = !wanted;
    if (marks.selected?.kind === "box") this.part(".label").value = marks.boxes[marks.selected.index].label;
    Object.assign(this.part(".frame"), { max: this.frames.count - 1, value: this.frame });
    this.part(".title").textContent = data.title;
    root.dataset.tool = this.tool;
    root.dataset.frame = shown ? this.shownFrame : "";
    if (this.frames.failed.has(this.frame)) this.part(".status").textContent = "This image cannot be loaded. Reload the page.";
    else this.part(".status").textContent = shown ? this.status() : "Loading…";
    if (!shown) return;

    const preset = this.part(".preset");
    const names = Object.keys(this.presets);
    if (preset.options[0]?.value !== names[0]) preset.replaceChildren(...names.map((name) => new Option(name)));
    preset.value = names.find((name) => this.presets[name] === this.window) ?? "";
    this.part("output").textContent = `${this.shownFrame + 1} / ${this.frames.count}`;
    this.part(".readout").textContent = this.readout();
  }

  status() {
    const { place } = this.data.image;
    const zoom = (this.scale[0] * devicePixelRatio * (place[2] - place[0])) / this.shown.width;
    return `W ${Math.round(this.window[0])} L ${Math.round(this.window[1])}\n${Math.round(zoom * 100)}%`;
  }

  readout() {
    if (!this.pointer) return "";
    const { width, height, channels, hounsfield, values } = this.shown;
    const { place } = this.data.image;
    const point = this.toSource(this.pointer);
    const [column, row] = [width, height].map((side, axis) => Math.floor(((point[axis] - place[axis]) / (place[axis + 2] - place[axis])) * side));
    if (column < 0 || row < 0 || column >= width || row >= height) return "";
    const first = (row * width + column) * channels;
    const value = values.slice(first, first + channels).join(" ");
    return `${point.map(Math.floor).join(", ")}: ${hounsfield ? `${value} HU` : `${channels === 3 ? "RGB" : "grey"} ${value}`}`;
  }
}
