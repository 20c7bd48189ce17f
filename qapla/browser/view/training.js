// Starting, stopping and watching a run.
import { clearBits, compareBits } from "./bits.js";
import { byId, make, say, sayProblem, written } from "./dom.js";
import { drawCurve, drawScreen } from "./pictures.js";
import { contents, Remote } from "./remote.js";
import { chosenText } from "./source.js";
import { offerModel, readAgain } from "./typing.js";

/** @import {Point, Preset, Progress, Text} from "../contents.d.ts" */

const startButton = byId("start", HTMLButtonElement);
const stopButton = byId("stop", HTMLButtonElement);
const runStatus = byId("run-status", HTMLElement);
const figures = byId("figures", HTMLElement);
const samples = byId("samples", HTMLElement);

/** @type {Training | undefined} */
let current;

class Training {
  remote = new Remote((progress) => this.#show(progress), (error) => sayProblem(runStatus, error));
  /** @type {Point[]} */
  #points = [];
  #steps = 1;
  #isStopped = false;
  #isOver = false;

  /** @param {string} preset @param {number} seed @param {Text} text */
  constructor(preset, seed, text) {
    this.preset = preset;
    this.seed = seed;
    this.isKlingon = text === contents.klingon;
  }

  async toggle() {
    this.#isStopped = !this.#isStopped;
    stopButton.textContent = this.#isStopped ? "Resume" : "Stop";
    await this.remote.call(this.#isStopped ? "stop" : "resume");
    drawScreen(await this.remote.call("screen"));
    if (this.#isOver) return;
    say(
      runStatus,
      this.#isStopped ? "Stopped. Type into the model so far, or resume." : "Training.",
    );
    readAgain();
  }

  draw() {
    drawCurve(this.#points, this.#steps);
  }

  /** @param {Progress} progress */
  #show({ state, step, steps, seconds, notices, rows, frame }) {
    drawScreen(frame);
    if (this.#isOver) return;
    for (const row of rows) {
      if ("bits" in row) this.#points.push(row);
      else samples.append(sampleRow(row.kind === "final" ? "best" : `${row.step}`, row.text));
    }
    this.#steps = steps;
    this.draw();
    const scores = this.#points.filter(({ kind }) => kind === "validation").map(({ bits }) => bits);
    const best = scores.length
      ? ` Best validation loss: ${Math.min(...scores).toFixed(3)} bits.`
      : "";
    say(figures, `Step ${step} of ${steps}, ${seconds.toFixed(1)} s on this computer.${best}`);
    if (state !== "training") this.#finish(state === "finished");
    if (notices.length) say(runStatus, notices.join(" "), true);
    if (this.#isOver || rows.some(({ kind }) => kind === "validation")) readAgain();
  }

  /** @param {boolean} isFinished */
  async #finish(isFinished) {
    this.#isOver = true;
    this.remote.call("resume"); // in case Stop was pressed too late
    if (document.activeElement === stopButton) startButton.focus({ preventScroll: true });
    stopButton.disabled = true;
    stopButton.textContent = "Stop";
    const link = Object.assign(make("a", "Type into the model."), { href: "#line" });
    say(
      runStatus,
      isFinished ? "Finished. " : "The loss diverged. Try another seed. ",
      !isFinished,
    );
    runStatus.append(link);
    drawScreen(await this.remote.call("screen"));
    if (this.isKlingon) {
      await compareBits(await this.remote.call("weights"), this.preset, this.seed);
    }
  }
}

/** @param {string} step @param {string} text */
function sampleRow(step, text) {
  return make("tr", make("th", step), make("td", written(text)));
}

/**
 * The smallest that has room for the alphabet, made for the nearest length of text.
 * @param {Preset} preset
 * @param {Text} text
 */
function modelFor({ klingon, sized }, text) {
  if (text === contents.klingon) return klingon;
  const room = sized.find(({ symbols }) => symbols >= text.alphabet.length)?.symbols;
  /** @param {{length: number}} made */
  const distance = (made) => Math.abs(Math.log(made.length / text.length));
  return sized.filter(({ symbols }) => symbols === room)
    .reduce((best, made) => distance(made) < distance(best) ? made : best).model;
}

/** The earlier run is kept until the new one has started. */
async function start() {
  const preset = byId("preset", HTMLSelectElement).value;
  const seed = byId("seed", HTMLInputElement).valueAsNumber;
  const text = await chosenText();
  if (!text) return byId("text-status", HTMLElement).focus();
  const next = new Training(preset, seed, text);
  try {
    await next.remote.call("load", { model: modelFor(contents.presets[preset], text), text, seed });
  } catch (error) {
    next.remote.close();
    return sayProblem(runStatus, error);
  }
  current?.remote.close();
  current = next;
  samples.replaceChildren();
  clearBits();
  stopButton.textContent = "Stop";
  stopButton.disabled = false;
  say(runStatus, "Training.");
  offerModel("trained", next.remote);
  next.remote.call("resume");
}

export function watchTraining() {
  const order = byId("order", HTMLFormElement);
  /** @param {boolean} isBusy */
  const setBusy = (isBusy) => {
    order.ariaBusy = `${isBusy}`;
    startButton.textContent = isBusy ? "Starting…" : current ? "Start again" : "Start";
  };
  order.onsubmit = (event) => {
    event.preventDefault();
    if (order.ariaBusy === "true") return;
    setBusy(true);
    start().finally(() => setBusy(false));
  };
  say(runStatus, "");
  startButton.disabled = false;
  stopButton.onclick = () => current?.toggle();
  const redraw = () => current ? current.draw() : drawCurve([], 1);
  new ResizeObserver(redraw).observe(byId("curve", SVGSVGElement));
}
