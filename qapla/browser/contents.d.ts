// The types of what contents.py embeds, and of what passes between the page and its workers.

type Base64 = string;

export interface Text {
  image: Uint8Array | Base64;
  alphabet: string[];
  length: number;
  isStream: boolean;
}

export interface Preset {
  /** The model file for the Klingon. */
  klingon: Base64;
  /** The SHA-256 of the weights that the host ends with on the Klingon, by seed. */
  hostWeights: Record<string, string>;
  /** Model files for other texts, smallest alphabet first. */
  sized: { symbols: number; length: number; model: Base64 }[];
}

export interface Order {
  model: Base64;
  text: Text;
  seed: number;
  weights?: Base64;
}

export interface Contents {
  firmware: Base64;
  klingon: Text;
  presets: Record<string, Preset>;
  /** The model of `--from`. */
  saved: Order | null;
  rules: Record<"characters" | "layout", string[][]>;
  documents: Record<string, string>;
  apostrophes: string[];
  limits: Record<"least" | "most" | "symbols" | "line", number>;
}

export interface Point {
  kind: "loss" | "validation";
  step: number;
  bits: number;
}

export type Row = Point | { kind: "sample" | "final"; step: number; text: string };

export interface Progress {
  state: string;
  step: number;
  steps: number;
  seconds: number;
  notices: string[];
  /** Those that the history has gained. */
  rows: Row[];
  frame: Uint8Array;
}

export interface Completion {
  text: string;
  p: number;
  /** The word ends as it is, and `text` is what would follow it. */
  isWhole?: boolean;
}

export interface Scored {
  text: string;
  /** Null if the alphabet lacks it. */
  bits: number | null;
}

export interface Reading {
  characters: Scored[];
  next: Completion[];
  /** The word so far, which each of `words` would finish. */
  stem: string;
  words: Completion[];
}

export interface Calls {
  open(contents: Contents): void;
  prepare(source: File | string): Text;
  load(order: Order): void;
  resume(): void;
  stop(): void;
  screen(): Uint8Array;
  weights(): Uint8Array<ArrayBuffer>;
  read(line: string): Reading;
  continuation(line: string, seed: number): string;
}
