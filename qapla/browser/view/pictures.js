// The OLED and the loss curve.
import { byId } from "./dom.js";

/** @import {Point} from "../contents.d.ts" */

const oled = byId("oled", HTMLCanvasElement);
const chart = byId("curve", SVGSVGElement);
const MARGIN = { left: 26, right: 16, top: 10, bottom: 24 };

/** Each byte is a column of eight pixels, with the top one in bit 0. @param {Uint8Array} frame */
export function drawScreen(frame) {
  const { width, height } = oled, picture = new ImageData(width, height);
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      const isLit = frame[(y >> 3) * width + x] >> (y & 7) & 1;
      if (isLit) picture.data.set([214, 240, 255, 255], 4 * (y * width + x));
    }
  }
  oled.getContext("2d")?.putImageData(picture, 0, 0);
}

/** @param {string} tag @param {Record<string, string | number>} attributes */
function shape(tag, attributes, text = "") {
  const element = document.createElementNS(chart.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  element.textContent = text;
  return element;
}

/** @param {Point[]} points @param {number} steps */
export function drawCurve(points, steps) {
  const { width, height } = chart.getBoundingClientRect();
  const finite = points.filter(({ bits }) => Number.isFinite(bits));
  const losses = finite.length ? finite.map(({ bits }) => bits) : [1, 5];
  const [low, high] = [Math.floor(Math.min(...losses)), Math.floor(Math.max(...losses)) + 1];
  /** @param {number} step */
  const x = (step) => MARGIN.left + step / steps * (width - MARGIN.left - MARGIN.right);
  /** @param {number} bits */
  const y = (bits) =>
    MARGIN.top + (high - bits) / (high - low) * (height - MARGIN.top - MARGIN.bottom);
  /** @param {Point["kind"]} wanted */
  const only = (wanted) => finite.filter(({ kind }) => kind === wanted);

  const levels = Array.from({ length: high - low + 1 }, (_, index) => low + index);
  const ticks = points.length ? [0, Math.round(steps / 2), steps] : [];
  chart.replaceChildren(
    ...levels.flatMap((bits) => [
      shape("line", { x1: x(0), x2: x(steps), y1: y(bits), y2: y(bits) }),
      shape("text", { x: x(0) - 6, y: y(bits) + 4, "text-anchor": "end" }, `${bits}`),
    ]),
    ...ticks.map((step) =>
      shape("text", { x: x(step), y: height - 6, "text-anchor": "middle" }, `${step}`)
    ),
    shape("polyline", { points: only("loss").flatMap((at) => [x(at.step), y(at.bits)]).join() }),
    ...only("validation").map((at) => shape("circle", { cx: x(at.step), cy: y(at.bits), r: 4 })),
  );
}
