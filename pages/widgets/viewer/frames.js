// Frames from the server at full depth, and their windowed pictures.

const MOST_BYTES = 400e6;
const LOADERS = 4;
// How far ahead of and behind the shown frame to load.
const REACH = 150;

export class Frames {
  constructor(layer, onLoad) {
    Object.assign(this, { url: layer.url, count: layer.count, onLoad, wanted: 0, bytes: 0, closed: false });
    this.loaded = new Map();
    this.loading = new Set();
    this.failed = new Set();
  }

  // The frame if it is here. Either way, loading now spreads out from it.
  get(index) {
    this.wanted = index;
    this.#loadNearest();
    return this.loaded.get(index);
  }

  #loadNearest() {
    const frameBytes = this.bytes / this.loaded.size || 0;
    // Until one frame is here, it has the connection to itself.
    const reach = frameBytes ? Math.min(REACH, Math.floor(MOST_BYTES / frameBytes / 2) - 1) : 0;
    for (let step = 0; step <= 2 * Math.max(0, reach) && this.loading.size < LOADERS && !this.closed; step++) {
      const index = this.wanted + (step % 2 ? (step + 1) / 2 : -step / 2);
      const known = this.loaded.has(index) || this.loading.has(index) || this.failed.has(index);
      if (index >= 0 && index < this.count && !known) this.#load(index);
    }
  }

  async #load(index) {
    this.loading.add(index);
    try {
      const response = await fetch(`${this.url}/${index}`);
      if (!response.ok) throw new Error(response.statusText);
      const [height, width, channels = 1] = response.headers.get("X-Shape").split(",").map(Number);
      const hounsfield = response.headers.get("X-Type") === "int16";
      const values = new (hounsfield ? Int16Array : Uint8Array)(await response.arrayBuffer());
      this.loaded.set(index, { width, height, channels, hounsfield, values });
      this.bytes += values.byteLength;
      this.#forgetFarthest();
    } catch {
      this.failed.add(index);
    }
    this.loading.delete(index);
    if (index === this.wanted) this.onLoad();
    this.#loadNearest();
  }

  #forgetFarthest() {
    while (this.bytes > MOST_BYTES && this.loaded.size > 1) {
      const distance = (index) => Math.abs(index - this.wanted);
      const farthest = [...this.loaded.keys()].reduce((a, b) => (distance(a) > distance(b) ? a : b));
      this.bytes -= this.loaded.get(farthest).values.byteLength;
      this.loaded.delete(farthest);
    }
  }
}

// Holds one frame as a canvas, and repaints it only when the frame or its look changes.
export class Painter {
  canvas = document.createElement("canvas");

  windowed(frame, [width, level], redFree) {
    return this.#painted(frame, `${width} ${level} ${redFree}`, (pixels) => {
      const { values, channels, hounsfield } = frame;
      const offset = hounsfield ? 32768 : 0;
      const grey = this.#table(hounsfield ? 65536 : 256, offset, width, level);
      if (channels === 3 && !redFree) {
        for (let i = 0, j = 0; i < pixels.length; i++, j += 3) {
          pixels[i] = 0xff000000 | (grey[values[j + 2]] << 16) | (grey[values[j + 1]] << 8) | grey[values[j]];
        }
      } else {
        for (let i = 0, j = channels >> 1; i < pixels.length; i++, j += channels) {
          pixels[i] = 0xff000000 | (grey[values[j] + offset] * 0x010101);
        }
      }
    });
  }

  // Cyan, which no retina is, and clear where the chance is low.
  heat(frame) {
    return this.#painted(frame, "heat", (pixels) =>
      frame.values.forEach((value, i) => (pixels[i] = (Math.max(0, Math.min(170, (value - 70) * 1.8)) << 24) | 0xffe500)),
    );
  }

  #table(size, offset, width, level) {
    const key = `${size} ${width} ${level}`;
    if (this.tableKey !== key) {
      this.tableKey = key;
      this.table = new Uint8ClampedArray(size).map((_, value) => ((value - offset - level) / width + 0.5) * 255);
    }
    return this.table;
  }

  #painted(frame, look, fill) {
    if (this.frame !== frame || this.look !== look) {
      Object.assign(this, { frame, look });
      if (this.image?.width !== frame.width || this.image.height !== frame.height) {
        Object.assign(this.canvas, { width: frame.width, height: frame.height });
        this.image = new ImageData(frame.width, frame.height);
      }
      fill(new Uint32Array(this.image.data.buffer));
      this.canvas.getContext("2d").putImageData(this.image, 0, 0);
    }
    return this.canvas;
  }
}
