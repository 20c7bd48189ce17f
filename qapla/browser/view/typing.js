// Typing into a model.
import { byId, make, say, sayProblem, written } from "./dom.js";

/** @import {Completion, Reading} from "../contents.d.ts" */
/** @import {Remote} from "./remote.js" */

const DARKEST_BITS = 10;
const SHOWN_AS = new Map([[" ", "space"], ["\n", "end of line"]]);
const typed = byId("line", HTMLInputElement);
const summary = byId("surprise", HTMLElement);
const continued = byId("continued", HTMLElement);
const predictions = byId("predictions", HTMLElement);

/** @type {Remote | undefined} */
let model;
/** The model that is reading, if any. @type {Remote | undefined} */
let busy;
let isStale = false;
let shownLine = "";
let continuations = 0;

/** Switches to this model. @param {"saved" | "trained"} name @param {Remote} remote */
export function offerModel(name, remote) {
  const use = () => {
    model = remote;
    continued.replaceChildren();
    readAgain();
  };
  const choice = document.getElementById(`use-${name}`); // only a page with a saved model has them
  if (choice) Object.assign(choice, { checked: true, disabled: false, onchange: use });
  byId("typing", HTMLFieldSetElement).disabled = false;
  use();
}

/** Keys that come while the model reads are taken together. */
export async function readAgain() {
  isStale = true;
  if (!model || busy === model) return;
  const asked = busy = model;
  predictions.ariaBusy = "true";
  while (isStale && model === asked) {
    isStale = false;
    const line = typed.value;
    await asked.call("read", line).then(
      (reading) => model === asked && showReading(reading, line),
      (error) => model === asked && showProblem(error),
    );
  }
  if (busy !== asked) return;
  busy = undefined;
  predictions.ariaBusy = "false";
}

/** @param {unknown} error */
function showProblem(error) {
  showReading({ characters: [], next: [], stem: "", words: [] }, "");
  sayProblem(summary, error);
}

/** @param {Reading} reading @param {string} line */
function showReading({ characters, next, stem, words }, line) {
  shownLine = line;
  byId("shaded", HTMLElement).replaceChildren(written(...shaded(characters)));
  say(summary, describe(characters));
  const shownStem = [...stem].length > 20 ? `…${[...stem].slice(-16).join("")}` : stem;
  showChoices("next", next, (text) => SHOWN_AS.get(text) ?? written(text.replace(/\p{M}/u, "◌$&")));
  showChoices("words", words, (text) => written(shownStem, make("b", text)));
}

/**
 * A letter and its marks are drawn as one, and shaded by the most surprising of them.
 * @param {Reading["characters"]} characters
 */
function shaded(characters) {
  const left = [...characters], line = characters.map(({ character }) => character).join("");
  return [...new Intl.Segmenter().segment(line)].map(({ segment }) => {
    const parts = left.splice(0, [...segment].length), span = make("span", segment);
    const bits = Math.max(...parts.map(({ bits }) => bits ?? Infinity));
    if (bits === Infinity) return Object.assign(span, { className: "unknown" });
    // Squared, so that the few bits of an ordinary letter stay pale.
    span.style.setProperty("--surprise", `${Math.min(bits / DARKEST_BITS, 1) ** 2}`);
    return Object.assign(span, { title: `${bits.toFixed(1)} bits` });
  });
}

/** The shading in words. @param {Reading["characters"]} characters */
function describe(characters) {
  /** Isolated, so that it cannot turn the sentence round. @param {string} text */
  const quoted = (text) => `“\u2068${text}\u2069”`;
  const bits = characters.flatMap(({ bits }) => bits ?? []), sentences = [];
  const unknown = new Set(characters.flatMap((at) => at.bits === null ? at.character : []));
  if (bits.length) {
    const mean = bits.reduce((sum, each) => sum + each) / bits.length, most = Math.max(...bits);
    const worst = characters.findIndex((at) => at.bits === most);
    sentences.push(
      `${mean.toFixed(2)} bits per character. The most surprising is number ${worst + 1},`,
      `${quoted(characters[worst].character)}, at ${most.toFixed(1)} bits.`,
    );
  }
  if (unknown.size) {
    sentences.push(
      `The model has never seen ${[...unknown].map(quoted).join(", ")}, and skips it.`,
    );
  }
  return sentences.join(" ");
}

/**
 * The buttons are kept from one reading to the next, so that one which has the focus keeps it.
 * @param {string} id
 * @param {Completion[]} choices
 * @param {(text: string) => Node | string} label
 */
function showChoices(id, choices, label) {
  const place = byId(id, HTMLElement);
  while (place.children.length > choices.length) place.lastChild?.remove();
  choices.forEach(({ text, p }, index) => {
    const button = place.children[index] ?? place.appendChild(make("button"));
    button.replaceChildren(
      label(text),
      " ",
      make("small", p < 0.005 ? "<1%" : `${Math.round(100 * p)}%`),
    );
    button.ariaDisabled = `${text === "\n"}`;
    const onclick = () => {
      if (text === "\n" || typed.value !== shownLine) return;
      typed.value += text;
      typed.focus();
      readAgain();
    };
    Object.assign(button, { type: "button", onclick });
  });
}

export function watchTyping() {
  typed.oninput = readAgain;
  byId("prompt", HTMLFormElement).onsubmit = async (event) => {
    event.preventDefault();
    const line = typed.value;
    const added = await model?.call("continuation", line, continuations++).catch(showProblem);
    if (added === undefined) return;
    continued.replaceChildren(written(line, make("b", added)));
    if (!added) continued.append(make("small", "The model ends the line there. Try again."));
    continued.scrollIntoView({ block: "nearest" });
  };
}
