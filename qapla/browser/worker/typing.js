// What a model makes of a line: each character's surprise, and what may come next.

/** @import {Board} from "../../../firmware/ports/browser/board.js" */
/** @import {Completion, Reading} from "../contents.d.ts" */
/** @typedef {Completion & {added: number[]}} Ending */

const [SHOWN_CHARACTERS, SHOWN_WORDS] = [5, 3];
const [BEAM_WIDTH, LONGEST_ENDING] = [8, 24];
const MOST_REMEMBERED = 5000;
const LETTERS = String.raw`\p{L}\p{M}\p{N}\p{Join_Control}\u202f`;

/** @template {{p: number}} T @param {T[]} choices @param {number} count */
const likeliest = (choices, count) => choices.sort((a, b) => b.p - a.p).slice(0, count);

export class Predictor {
  #board;
  #alphabet;
  #symbols;
  #letter;
  /** Each key asks again for most of what the last one did. @type {Map<string, Float32Array>} */
  #remembered = new Map();

  /** @param {Board} board @param {string[]} alphabet @param {string[]} apostrophes */
  constructor(board, alphabet, apostrophes) {
    this.#board = board;
    this.#alphabet = alphabet;
    // In Klingon and many other languages an apostrophe is a letter.
    this.#letter = RegExp(`[${LETTERS}${apostrophes.join("")}]`, "u");
    this.#symbols = new Map(alphabet.map((character, symbol) => [character, symbol]));
    // A keyboard's ' stands for the model's only apostrophe, and any apostrophe for its '.
    const [only, other] = apostrophes.filter((each) => this.#symbols.has(each));
    for (const typed of only && !other ? (only === "'" ? apostrophes : ["'"]) : []) {
      this.#symbols.set(typed, alphabet.indexOf(only));
    }
  }

  /** Call it when the weights have changed. */
  forget() {
    this.#remembered.clear();
  }

  /** The line as the model reads it, without what its alphabet lacks. @param {string} line */
  known(line) {
    return [...line].flatMap((character) => this.#alphabet[this.#symbolOf(character) ?? -1] ?? []);
  }

  /** @param {string} line @returns {Reading} */
  read(line) {
    /** @type {number[]} */
    const symbols = [];
    const characters = [...line].map((text) => {
      const symbol = this.#symbolOf(text), known = this.#symbols.get(text);
      // The engine rounds a probability below e^-30 to zero.
      const p = known === undefined ? null : Math.max(this.#after(symbols)[known], Math.exp(-30));
      if (symbol !== undefined) symbols.push(symbol);
      return { text, bits: p && -Math.log2(p) };
    });
    const next = likeliest(this.#choices(symbols), SHOWN_CHARACTERS);
    const stem = line.match(RegExp(`${this.#letter.source}*$`, "u"))?.[0] ?? "";
    // After a full stop, say, the next word follows a space.
    const lead = !stem && next[0].text === " " ? next[0] : { text: "", added: [], p: 1 };
    return { characters, next, stem, words: this.#completions(symbols, lead, stem !== "") };
  }

  /** @param {string} character */
  #symbolOf(character) {
    return this.#symbols.get(character) ?? this.#symbols.get("\uFFFD"); // the fold symbol
  }

  /** @param {number[]} symbols @returns {Ending[]} */
  #choices(symbols) {
    const p = this.#after(symbols);
    return this.#alphabet.map((text, symbol) => ({ text, added: [symbol], p: p[symbol] }));
  }

  /** @param {number[]} symbols */
  #after(symbols) {
    if (this.#remembered.size > MOST_REMEMBERED) this.forget();
    const key = String.fromCharCode(...symbols);
    const p = this.#remembered.get(key) ?? this.#board.predict(symbols, this.#alphabet.length);
    this.#remembered.set(key, p);
    return p;
  }

  /**
   * Beam search. A word's probability is that of its letters, and then of anything but a letter.
   * @param {number[]} line
   * @param {Ending} lead what comes before the word's new letters
   * @param {boolean} hasBegun
   */
  #completions(line, lead, hasBegun) {
    /** @type {Completion[]} */
    let words = [];
    for (let beam = [lead], length = 0; beam.length && length <= LONGEST_ENDING; length++) {
      const longer = beam.flatMap(({ text, added, p }) => {
        const next = this.#choices([...line, ...added]);
        const ends = next.filter((each) => !this.#letter.test(each.text));
        const letters = next.filter((each) => this.#letter.test(each.text));
        const whole = p * ends.reduce((sum, end) => sum + end.p, 0);
        if (length) words.push({ text, p: whole });
        else if (hasBegun) {
          const [end] = likeliest(ends.slice(1), 1); // the newline cannot be typed
          words.push({ text: (end ?? ends[0]).text, p: whole, isWhole: true });
        }
        return likeliest(letters, BEAM_WIDTH).map((letter) => ({
          text: text + letter.text,
          added: [...added, ...letter.added],
          p: p * letter.p,
        }));
      });
      words = likeliest(words, SHOWN_WORDS);
      beam = likeliest(longer, BEAM_WIDTH).filter(({ p }) => p > (words[SHOWN_WORDS - 1]?.p ?? 0));
    }
    return words;
  }
}
