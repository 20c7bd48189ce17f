// Choosing the text: the Klingon, a pasted one, or a file.
import { byId, say, sayProblem } from "./dom.js";
import { contents, Remote } from "./remote.js";

/** @import {Text} from "../contents.d.ts" */

const PAUSE_MS = 400;
const preset = byId("preset", HTMLSelectElement);
const pasted = byId("pasted", HTMLTextAreaElement);
const picker = byId("file", HTMLInputElement);
const verdict = byId("text-status", HTMLElement);
const [ofKlingon, ofPasted, ofFile] = ["klingon", "pasted", "file"]
  .map((name) => byId(`use-${name}`, HTMLInputElement));
const preparer = new Remote();
let turns = 0;

/**
 * The chosen text, or null once the page has said what is wrong with it.
 * @returns {Promise<Text | null>}
 */
export async function chosenText() {
  const turn = ++turns; // a slow verdict on an earlier choice must not replace a later one
  try {
    const source = ofFile.checked ? picker.files?.[0] : pasted.value;
    if (source === undefined) throw new Error("Choose a file, or drop one on the page.");
    if (ofPasted.checked && !source) throw new Error("Paste a text into the box.");
    const text = await (ofKlingon.checked ? contents.klingon : preparer.call("prepare", source));
    const [length, symbols] = [text.length, text.alphabet.length].map((n) =>
      n.toLocaleString("en")
    );
    if (turn === turns) say(verdict, `${length} characters, ${symbols} of them different.`);
    return text;
  } catch (error) {
    if (turn === turns) sayProblem(verdict, error);
    return null;
  }
}

export function watchSource() {
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let timer;
  // `quick` shows the most learning, and `blend` makes the better model of one's own text.
  let hasChosenPreset = false;
  preset.onchange = () => hasChosenPreset = true;
  /** @param {HTMLInputElement} choice */
  const choose = (choice, delay = 0) => {
    choice.checked = true;
    if (!hasChosenPreset) preset.value = ofKlingon.checked ? "quick" : "blend";
    clearTimeout(timer);
    timer = setTimeout(chosenText, delay);
  };
  /** @param {DragEvent} event */
  const hasFiles = (event) => event.dataTransfer?.types.includes("Files");

  for (const choice of [ofKlingon, ofPasted, ofFile]) choice.onchange = () => choose(choice);
  pasted.oninput = () => choose(ofPasted, PAUSE_MS);
  pasted.onpaste = (event) => {
    // Such a paste would stall the tab, only to be refused. Twice the limit allows for cleaning.
    const { most } = contents.limits;
    if ((event.clipboardData?.getData("text/plain").length ?? 0) <= 2 * most) return;
    event.preventDefault();
    const limit = most.toLocaleString("en");
    say(verdict, `Nothing was pasted: the page takes up to ${limit} characters.`, true);
  };
  // Choosing the same file again, perhaps edited, counts as cancelling.
  picker.oncancel = () => ofFile.checked && choose(ofFile);
  picker.onchange = () => choose(ofFile);
  document.ondragover = (event) => void (hasFiles(event) && event.preventDefault());
  document.ondrop = (event) => {
    if (!event.dataTransfer || !hasFiles(event)) return;
    event.preventDefault();
    if (event.dataTransfer.files.length > 1) return say(verdict, "Drop one file at a time.", true);
    picker.files = event.dataTransfer.files;
    choose(ofFile);
    verdict.scrollIntoView({ block: "nearest" });
  };
  chosenText();
}
