// A board with one run on it.
import { Board } from "../../../firmware/ports/browser/board.js";
import { fromBase64, hex, utf8 } from "./bytes.js";
import { Link } from "./link.js";
import { cleaned } from "./text.js";
import { Predictor } from "./typing.js";

/** @import {Contents, Order, Progress, Row} from "../contents.d.ts" */

const SLICE_MS = 100;
const FINAL_SAMPLES = 4;
const TEMPERATURE = "0.8/3f4ccccd"; // that of `qapla generate`
const MOST_ADDED = 120;
const PROMPT_BYTES = 360; // what a request has room for, once it is escaped
const ROW_KINDS = /** @type {const} */ (["loss", "validation", "time", "sample", "final"]);

export class Run {
  #contents;
  #board;
  #link;
  #predictor;
  #isStream;
  #historyAt = 16;
  #isTraining = true;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;

  /** It waits at step 0 for `resume`. @param {Contents} contents @param {Order} order */
  constructor(contents, { model, text, weights, seed }) {
    this.#contents = contents;
    this.#isStream = text.isStream;
    this.#board = new Board(new WebAssembly.Module(fromBase64(contents.firmware)));
    this.#predictor = new Predictor(this.#board, text.alphabet, contents.apostrophes);
    const link = this.#link = new Link(this.#board);
    link.upload("text", typeof text.image === "string" ? fromBase64(text.image) : text.image);
    link.request("start", {
      run: hex(1),
      replaces: hex(0),
      text: "upload",
      model: link.upload("model", fromBase64(model)),
      ...weights ? { weights: link.upload("weights", fromBase64(weights)) } : {},
      seed,
      samples: FINAL_SAMPLES,
    });
  }

  /**
   * A finished board keeps running too, and writes samples on its screen.
   * @param {(progress: Progress) => void} report
   */
  resume(report) {
    this.stop();
    const restMs = this.#board.run(SLICE_MS);
    if (this.#isTraining) this.#predictor.forget();
    report(this.#progress());
    this.#timer = setTimeout(() => this.resume(report), restMs);
  }

  stop() {
    clearTimeout(this.#timer);
  }

  /** The best weights. */
  weights() {
    return this.#link.read("best").slice(48, -4);
  }

  /** The screen, drawn afresh. */
  screen() {
    return this.#board.frame = this.#link.read("screen");
  }

  /** @param {string} line */
  read(line) {
    return this.#predictor.read(this.#typed(line));
  }

  /** What the firmware's `generate` adds to the line. @param {string} line @param {number} seed */
  continuation(line, seed) {
    const known = this.#predictor.known(this.#typed(line));
    while (utf8(known.join("").replace(/["%@]/g, "%00")).length > PROMPT_BYTES) known.shift();
    const prompt = known.join("");
    const order = { prompt, seed, temperature: TEMPERATURE, length: MOST_ADDED };
    const sample = this.#link.request("generate", order).map((piece) => piece.text ?? "").join("");
    const [added] = sample.slice(prompt.length).split("\n");
    return [...added].length < MOST_ADDED ? added : `${added}…`;
  }

  /** @param {string} line */
  #typed(line) {
    const text = cleaned(line, this.#contents, this.#isStream).replaceAll("\n", " ");
    const most = this.#contents.limits.line;
    if ([...text].length > most) throw new Error(`A line can have ${most} characters. Shorten it.`);
    return text;
  }

  /** @returns {Progress} */
  #progress() {
    const lines = this.#link.request("status");
    const status = Object.assign({}, ...lines.filter(({ word }) => word !== "notice"));
    this.#isTraining = status.state === "training";
    return {
      state: status.state,
      step: Number(status.step),
      steps: Number(status.steps),
      seconds: status.elapsed_ms / 1000,
      notices: lines.flatMap((line) => line.word === "notice" ? line.message : []),
      rows: this.#newRows(),
      frame: this.#board.frame,
    };
  }

  /** Of the history (docs/formats.md). */
  #newRows() {
    const bytes = this.#link.read("history", this.#historyAt), view = new DataView(bytes.buffer);
    this.#historyAt += bytes.length;
    /** @type {Row[]} */
    const rows = [];
    for (let at = 0; at < bytes.length; at += 8) {
      const tag = view.getUint32(at, true), kind = ROW_KINDS[tag >>> 28], step = tag & 0xfffffff;
      if (kind === "sample" || kind === "final") {
        const size = view.getUint32(at + 4, true);
        const text = new TextDecoder().decode(bytes.subarray(at + 8, at + 8 + size));
        rows.push({ kind, step, text });
        at += 8 * Math.ceil(size / 8);
      } else if (kind !== "time") {
        const value = view.getFloat32(at + 4, true);
        rows.push({ kind, step, bits: kind === "loss" ? value / Math.LN2 : value });
      }
    }
    return rows;
  }
}
