// What a model makes of a line: each character's surprise, and what may come next.

/** @import {Board} from "../../../firmware/ports/browser/board.js" */
/** @import {Completion, Reading} from "../contents.d.ts" */

const [SHOWN_CHARACTERS, SHOWN_WORDS] = [5, 3];
const [BEAM_WIDTH, LONGEST_ENDING] = [8, 24];
const MOST_REMEMBERED = 5000;
// In Klingon and many other languages the apostrophe is a letter.
const LETTER = /[\p{L}\p{M}\p{N}\p{Join_Control}\u202f']/u;

/** @template {{p: number}} T @param {T[]} choices @param {number} count */
const likeliest = (choices, count) => choices.sort((a, b) => b.p - a.p).slice(0, count);

export class Predictor {
  #board;
  #alphabet;
  #symbols;
  #isLetter;
  /** Each key asks again for most of what the last one did. @type {Map<string, Float32Array>} */
  #remembered = new Map();

  /** @param {Board} board @param {string[]} alphabet @param {string[]} apostrophes */
  constructor(board, alphabet, apostrophes) {
    this.#board = board;
    this.#alphabet = alphabet;
    this.#isLetter = alphabet.map((each) => LETTER.test(each) || apostrophes.includes(each));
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
    const characters = [...line].map((character) => {
      const symbol = this.#symbolOf(character);
      if (symbol === undefined) return { character, bits: null };
      // The engine rounds a probability below e^-30 to zero.
      const bits = -Math.log2(Math.max(this.#after(symbols)[symbol], Math.exp(-30)));
      symbols.push(symbol);
      return { character, bits };
    });
    const next = [...this.#after(symbols)].map((p, symbol) => ({
      text: this.#alphabet[symbol],
      p,
    }));
    const begun = symbols.slice(symbols.findLastIndex((symbol) => !this.#isLetter[symbol]) + 1);
    return {
      characters,
      next: likeliest(next, SHOWN_CHARACTERS),
      stem: this.#spell(begun),
      words: this.#completions(symbols),
    };
  }

  /** @param {string} character */
  #symbolOf(character) {
    return this.#symbols.get(character) ?? this.#symbols.get("\uFFFD"); // the fold symbol
  }

  /** @param {number[]} symbols */
  #spell(symbols) {
    return symbols.map((symbol) => this.#alphabet[symbol]).join("");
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
   */
  #completions(line) {
    /** @type {Completion[]} */
    let words = [];
    /** @type {{added: number[], p: number}[]} */
    let beam = [{ added: [], p: 1 }];
    while (beam.length && beam[0].added.length <= LONGEST_ENDING) {
      const longer = beam.flatMap(({ added, p }) => {
        const next = [...this.#after([...line, ...added])].map((p, symbol) => ({ symbol, p }));
        const ends = next.filter(({ symbol }) => !this.#isLetter[symbol]);
        if (added.length) {
          const text = this.#spell(added), ending = ends.reduce((sum, end) => sum + end.p, 0);
          words = likeliest([...words, { text, p: p * ending }], SHOWN_WORDS);
        }
        return likeliest(next.filter(({ symbol }) => this.#isLetter[symbol]), BEAM_WIDTH)
          .map((letter) => ({ added: [...added, letter.symbol], p: p * letter.p }));
      });
      beam = likeliest(longer, BEAM_WIDTH).filter(({ p }) => p > (words[SHOWN_WORDS - 1]?.p ?? 0));
    }
    return words;
  }
}
