// From a user's text to a corpus image (docs/formats.md). The rules of cleaning are Python's own.
import { crc32, joined, utf8 } from "./bytes.js";

/** @import {Contents, Text} from "../contents.d.ts" */

const LONG_LINE = 250;
const MOST_VALIDATION = 20_000; // characters, so that evaluating never outlasts training
const SAVE_AS_TEXT = "Save it as plain text (UTF-8), or open it and paste its text here.";

/** @param {number} number */
const grouped = (number) => number.toLocaleString("en");

/** A stream keeps its layout. @param {string} text @param {Contents} contents */
export function cleaned(text, { rules }, isStream = false) {
  /** @type {(text: string, rule: string[]) => string} */
  const apply = (text, [pattern, replacement]) => text.replace(RegExp(pattern, "gu"), replacement);
  const normal = rules.characters.reduce(apply, text).normalize("NFC");
  return isStream ? normal : rules.layout.reduce(apply, normal);
}

/** @param {File | string} source @param {Contents} contents @returns {Text} */
export function prepareText(source, contents) {
  const { limits } = contents;
  const tooMuch = new Error(
    `That is too much text: the page takes up to ${grouped(limits.most)} characters. ` +
      "Use a part of it.",
  );
  // No encoding needs more than four bytes a character.
  if ((typeof source === "string" ? source.length : source.size) > 4 * limits.most) throw tooMuch;
  const text = cleaned(typeof source === "string" ? source : readFile(source, contents), contents);
  if ([...text.trimEnd()].length > limits.most) throw tooMuch;

  // A repeated line would be in both parts, and flatter the validation loss.
  const lines = [...new Set(text.split("\n").flatMap(shortLines))].map((line) => `${line}\n`);
  const characters = [...lines.join("")];
  if (characters.length < limits.least) {
    throw new Error(
      `That is too little text: it has ${grouped(characters.length)} characters, not counting ` +
        `repeated lines, and needs ${grouped(limits.least)}. Add more.`,
    );
  }
  const alphabet = [...new Set(characters)].sort((a, b) => codePoint(a) - codePoint(b));
  if (alphabet.length > limits.symbols) {
    throw new Error(
      `That text has too many different characters: ${grouped(alphabet.length)}, and the ` +
        `firmware has room for ${grouped(limits.symbols)}. Use a shorter part of it, or ` +
        "train with `qapla train --fold-rare`, which reads the rarest as one.",
    );
  }
  const every = Math.min(
    lines.length,
    Math.max(10, Math.ceil(characters.length / MOST_VALIDATION)),
  );
  const [train, validation] = [false, true].map((isHeldOut) =>
    lines.filter((_, index) => ((index + 1) % every === 0) === isHeldOut).join("")
  );
  return {
    image: image(alphabet, [train, validation, "", ""]),
    alphabet,
    length: characters.length,
    isStream: false,
  };
}

/** @param {File} file @param {Contents} contents */
function readFile(file, { documents }) {
  const bytes = bytesOf(file), start = String.fromCharCode(...bytes.subarray(0, 8));
  for (const [signature, kind] of Object.entries(documents)) {
    if (start.startsWith(signature)) throw new Error(`That file is ${kind}. ${SAVE_AS_TEXT}`);
  }
  const encoding = { "\xff\xfe": "utf-16le", "\xfe\xff": "utf-16be" }[start.slice(0, 2)];
  try {
    const text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
    // Unmarked UTF-16 and binary files are full of zeros. A stray one is cleaned away.
    if ((text.match(/\0+/g)?.length ?? 0) <= 2 + text.length / 50) return text;
  } catch { /* the same message */ }
  throw new Error(`That file is in another encoding, or is not text. ${SAVE_AS_TEXT}`);
}

/** @param {File} file */
function bytesOf(file) {
  try {
    return new Uint8Array(new FileReaderSync().readAsArrayBuffer(file));
  } catch {
    throw new Error(
      "That is a folder, or a file that has changed since. Choose a text file again.",
    );
  }
}

/** A long line becomes sentences, and a long sentence is cut at spaces. @param {string} line */
function shortLines(line) {
  const ends = /(?<=\p{Sentence_Terminal}) |(?<=[^\P{Sentence_Terminal}\p{ASCII}])(?=\p{L})/u;
  const piece = `[^ ].{0,${LONG_LINE - 1}}`;
  const pieces = RegExp(`${piece}(?= |$)|${piece}(?!\\p{M})|${piece}`, "gu");
  const sentences = [...line].length > LONG_LINE ? line.split(ends) : [line];
  return sentences.flatMap((sentence) => sentence.trim().match(pieces) ?? []);
}

/** @param {string} character */
const codePoint = (character) => character.codePointAt(0) ?? 0;

/** @param {string[]} alphabet @param {string[]} parts */
function image(alphabet, parts) {
  /** @param {number[]} numbers */
  const words = (numbers) => new Uint8Array(Uint32Array.from(numbers).buffer);
  const encoded = parts.map(utf8);
  const about = utf8(JSON.stringify({ name: "your text", is_klingon: false }));
  const sizes = [...encoded.map((part) => part.length), ...parts.map((part) => [...part].length)];
  const [version, noFold, flags] = [2, 0xffffffff, 0];
  const counts = [alphabet.length, noFold, ...sizes, about.length, flags];
  const body = joined([words([...counts, ...alphabet.map(codePoint)]), ...encoded, about]);
  return joined([utf8("QPTX"), words([version, 16 + body.length, crc32(body)]), body]);
}
