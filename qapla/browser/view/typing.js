// Typing into a model.
import { byId, make, say, sayProblem, written } from "./dom.js";

/** @import {Completion, Reading, Scored} from "../contents.d.ts" */
/** @import {Remote} from "./remote.js" */

const DARKEST_BITS = 10;
const NAMES = new Map([[" ", "space"], ["\t", "tab"], ["\n", "end of line"]]);
const segmenter = new Intl.Segmenter();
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
  const letters = graphemes(characters);
  byId("shaded", HTMLElement).replaceChildren(written(...letters.map(shaded)));
  say(summary, describe(characters, letters));
  const begun = [...stem].length > 20 ? `…${[...stem].slice(-16).join("")}` : stem;
  showChoices(
    "next",
    next,
    ({ text }) => [NAMES.get(text) ?? written(text.replace(/\p{M}/u, "◌$&"))],
  );
  showChoices(
    "words",
    words,
    ({ text, isWhole }) =>
      isWhole ? [written(begun), " as it is"] : [written(begun, make("b", text.trimStart()))],
  );
}

/**
 * A letter and its marks are drawn as one, and count as the most surprising of them.
 * @param {Scored[]} characters
 * @returns {Scored[]}
 */
function graphemes(characters) {
  const left = [...characters], line = characters.map(({ text }) => text).join("");
  return [...segmenter.segment(line)].map(({ segment }) => {
    const parts = left.splice(0, [...segment].length);
    const bits = Math.max(...parts.map(({ bits }) => bits ?? Infinity));
    return { text: segment, bits: bits === Infinity ? null : bits };
  });
}

/** @param {Scored} letter */
function shaded({ text, bits }) {
  const span = make("span", text);
  if (bits === null) return Object.assign(span, { className: "unknown" });
  // Squared, so that the few bits of an ordinary letter stay pale.
  span.style.setProperty("--surprise", `${Math.min(bits / DARKEST_BITS, 1) ** 2}`);
  return Object.assign(span, { title: `${bits.toFixed(1)} bits` });
}

/** The shading in words. @param {Scored[]} characters @param {Scored[]} letters */
function describe(characters, letters) {
  /** Isolated, so that it cannot turn the sentence round. @param {string} text */
  const quoted = (text) => `“\u2068${text}\u2069”`;
  const bits = characters.flatMap(({ bits }) => bits ?? []), sentences = [];
  const most = Math.max(...letters.flatMap(({ bits }) => bits ?? []));
  const worst = letters.findIndex(({ bits }) => bits === most);
  if (worst >= 0) {
    const mean = bits.reduce((sum, each) => sum + each) / bits.length;
    sentences.push(
      `${mean.toFixed(2)} bits per character. The most surprising is number ${worst + 1},`,
      `${quoted(letters[worst].text)}, at ${most.toFixed(1)} bits.`,
    );
  }
  const unknown = new Set(
    characters.flatMap(({ text, bits }) => bits === null ? quoted(text) : []),
  );
  if (unknown.size) sentences.push(`Not in the model's alphabet: ${[...unknown].join(", ")}.`);
  return sentences.join(" ");
}

/**
 * The buttons are kept from one reading to the next, so that one which has the focus keeps it.
 * @param {string} id
 * @param {Completion[]} choices
 * @param {(choice: Completion) => (Node | string)[]} label
 */
function showChoices(id, choices, label) {
  const place = byId(id, HTMLElement);
  while (place.children.length > choices.length) place.lastChild?.remove();
  choices.forEach((choice, index) => {
    const { text, p } = choice;
    const button = place.children[index] ?? place.appendChild(make("button"));
    button.replaceChildren(
      ...label(choice),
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

/** Samples arrive above the line, and must not push it away from whoever is typing. */
function holdStill() {
  let before = typed.offsetTop;
  new ResizeObserver(() => {
    const wasInView = scrollY < before && before < scrollY + innerHeight;
    if (wasInView && typed.form?.matches(":focus-within")) scrollBy(0, typed.offsetTop - before);
    before = typed.offsetTop;
  }).observe(document.body);
}

export function watchTyping() {
  holdStill();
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
