// Mouse, touch and keyboard.

const TOOL_KEYS = { p: "pan", w: "window", m: "calliper", b: "box", o: "outline", r: "roi" };
const ACTION_KEYS = {
  0: "fit", 1: "native", " ": "play", g: "redFree", h: "overlay", n: "nextPreset", "?": "help",
  delete: "remove", backspace: "remove", escape: "escape",
};
const FRAME_KEYS = { arrowup: 1, arrowright: 1, arrowdown: -1, arrowleft: -1, pageup: 10, pagedown: -10, home: -1e9, end: 1e9 };
const ZOOM_KEYS = { "+": 1.25, "=": 1.25, "-": 0.8 };
// A touchpad sends many small steps, and a mouse one large step a notch.
const WHEEL_STEP = 40;

export function listen(viewer) {
  const { root, canvas } = viewer;
  const at = (event) => {
    const { left, top } = canvas.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  };
  const pointers = new Map();
  let drag = null;
  let wheeled = 0;

  function begin(event) {
    const tool = [viewer.tool, "pan", "window"][event.button] ?? "pan";
    if (tool === "pan") return { step: (from, to) => viewer.pan(from, to) };
    if (tool === "window") return { step: (from, to) => viewer.adjustWindow(to[0] - from[0], to[1] - from[1]) };
    const editing = viewer.beginEdit(at(event), event.pointerType === "touch" ? 18 : 9);
    return { step: (_, to) => editing.move(viewer.toSource(to)), end: editing.end };
  }

  function pinch(id, to) {
    const from = pointers.get(id);
    const other = [...pointers].find(([each]) => each !== id)[1];
    const middle = (point) => point.map((value, axis) => (value + other[axis]) / 2);
    const span = (point) => Math.hypot(point[0] - other[0], point[1] - other[1]) || 1;
    viewer.pan(middle(from), middle(to));
    viewer.zoomBy(span(to) / span(from), middle(to));
  }

  function finish(keep) {
    drag?.end?.(keep);
    drag = null;
    viewer.changed();
  }

  canvas.addEventListener("pointerdown", (event) => {
    root.focus({ preventScroll: true });
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, at(event));
    finish(false);
    if (pointers.size === 1) drag = begin(event);
    viewer.point(at(event));
  });
  canvas.addEventListener("pointermove", (event) => {
    const to = at(event);
    if (pointers.has(event.pointerId)) {
      if (pointers.size === 2) pinch(event.pointerId, to);
      else drag?.step(pointers.get(event.pointerId), to);
      pointers.set(event.pointerId, to);
    }
    viewer.point(to);
  });
  for (const type of ["pointerup", "pointercancel"]) {
    canvas.addEventListener(type, (event) => {
      pointers.delete(event.pointerId);
      finish(type === "pointerup");
    });
  }
  canvas.addEventListener("pointerleave", (event) => event.pointerType === "touch" || viewer.point(null));
  canvas.addEventListener("contextmenu", (event) => event.preventDefault());
  canvas.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? WHEEL_STEP : 1);
      if (event.ctrlKey || event.metaKey || viewer.frames.count === 1) return viewer.zoomBy(Math.exp(-pixels / 400), at(event));
      wheeled += pixels;
      if (Math.abs(wheeled) < WHEEL_STEP || drag) return;
      viewer.scroll(-Math.sign(wheeled));
      wheeled = 0;
    },
    { passive: false },
  );

  root.addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    const command = event.ctrlKey || event.metaKey;
    // A focused control keeps the keys that work it.
    if (event.target !== root && (key === " " || key in FRAME_KEYS || event.target.matches("select"))) return;
    if (event.altKey || drag) return;
    if (command && key === "z") viewer.act("undo");
    else if (command) return;
    else if (key in TOOL_KEYS) viewer.setTool(TOOL_KEYS[key]);
    else if (key in ACTION_KEYS) viewer.act(ACTION_KEYS[key]);
    else if (key in FRAME_KEYS) viewer.scroll(FRAME_KEYS[key]);
    else if (key in ZOOM_KEYS) viewer.zoomBy(ZOOM_KEYS[key]);
    else return;
    // Streamlit has keys of its own: R would rerun the page.
    event.stopPropagation();
    event.preventDefault();
  });
  root.addEventListener("click", (event) => {
    const { tool, action } = event.target.closest("button")?.dataset ?? {};
    if (tool) viewer.setTool(tool);
    if (action) viewer.act(action);
    // After a click with a pointer, the keys should work at once.
    if ((tool || action) && event.detail) root.focus({ preventScroll: true });
  });
  viewer.part(".frame").oninput = (event) => viewer.scroll(event.target.valueAsNumber - viewer.frame);
  viewer.part(".opacity").oninput = () => viewer.changed();
  viewer.part(".preset").onchange = (event) => viewer.setPreset(event.target.value);
  viewer.part(".label").onchange = (event) => {
    viewer.marks.relabel(event.target.value);
    viewer.changed();
  };
}
