const SIDE = 8;
/** The training images fill their height, and have strokes about this wide. */
const STROKE = 0.17;

/** @typedef {[number, number][][]} Strokes */

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Strokes} strokes
 * @param {number} width
 */
function trace(pen, strokes, width) {
  Object.assign(pen, { lineWidth: width, lineCap: "round", lineJoin: "round" });
  pen.beginPath();
  for (const stroke of strokes) {
    pen.moveTo(...stroke[0]);
    for (const point of stroke) pen.lineTo(...point);
  }
  pen.stroke();
}

/**
 * The share of each pixel that has ink, once the drawing is scaled and centred as the training images are.
 * @param {Strokes} strokes
 */
function pixelsOf(strokes) {
  const [fine, block] = [4 * SIDE, 4];
  const [xs, ys] = [0, 1].map((axis) => strokes.flat().map((point) => point[axis]));
  const [width, height] = [xs, ys].map((all) => Math.max(...all) - Math.min(...all));
  const [middle, centre] = [xs, ys].map((all) => (Math.max(...all) + Math.min(...all)) / 2);
  const tall = (fine * (1 - STROKE)) / Math.max(height, width / 2, 1);
  const wide = Math.min(tall, (fine * (0.7 - STROKE)) / Math.max(width, 1));
  /** @type {Strokes} */
  const fitted = strokes.map((stroke) =>
    stroke.map(([x, y]) => [(x - middle) * wide + fine / 2, (y - centre) * tall + fine / 2]),
  );

  const pen = /** @type {any} */ (new OffscreenCanvas(fine, fine).getContext("2d"));
  trace(pen, fitted, fine * STROKE);
  const { data } = pen.getImageData(0, 0, fine, fine);
  const pixels = new Float32Array(SIDE * SIDE);
  for (let k = 0; k < fine * fine; ++k) {
    const [row, column] = [Math.floor(k / fine / block), Math.floor((k % fine) / block)];
    pixels[row * SIDE + column] += data[4 * k + 3] / 255 / block ** 2;
  }
  return pixels;
}

/**
 * @param {(feeds: object) => Promise<any>} run
 * @param {HTMLCanvasElement} pad
 * @param {HTMLElement} answer
 * @param {HTMLElement} clear
 */
export function openDigits(run, pad, answer, clear) {
  const pen = /** @type {CanvasRenderingContext2D} */ (pad.getContext("2d"));
  /** @type {Strokes} */
  let strokes = [];
  const redraw = () => {
    pen.clearRect(0, 0, pad.width, pad.height);
    pen.strokeStyle = getComputedStyle(pad).color;
    trace(pen, strokes, 16);
  };
  const extend = (/** @type {PointerEvent} */ event) => {
    const scale = pad.width / pad.clientWidth;
    strokes.at(-1)?.push([event.offsetX * scale, event.offsetY * scale]);
    redraw();
  };
  pad.onpointerdown = (event) => {
    pad.setPointerCapture(event.pointerId);
    strokes.push([]);
    extend(event);
  };
  pad.onpointermove = (event) => pad.hasPointerCapture(event.pointerId) && extend(event);
  pad.onpointerup = async () => {
    if (strokes.length === 0) return;
    const { data } = await run({ image: { data: pixelsOf(strokes), dims: [1, 1, SIDE, SIDE] } });
    answer.textContent = data.indexOf(Math.max(...data));
  };
  clear.onclick = () => {
    strokes = [];
    answer.textContent = "–";
    redraw();
  };
}
