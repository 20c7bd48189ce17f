// The host's side of docs/protocol.md. This line loses nothing, so nothing is repeated.
import { crc32, fromBase64, hex, joined, utf8 } from "./bytes.js";

/** @import {Board} from "../../../firmware/ports/browser/board.js" */
/** @typedef {Record<string, string>} Fields A line's, with its first word as `word`. */

const [PUT_BYTES, READ_BYTES] = [324, 65536];

export class Link {
  #board;
  #id = 0;

  /** @param {Board} board */
  constructor(board) {
    this.#board = board;
  }

  /**
   * The lines of the reply. Events are dropped: a host can ask for all that they say.
   * @param {string} command
   * @param {Record<string, string | number>} fields
   */
  request(command, fields = {}) {
    const pairs = Object.entries(fields).map(([key, value]) => ` ${key}="${escaped(`${value}`)}"`);
    const body = `>${++this.#id} ${command}${pairs.join("")}`;
    this.#board.serve(utf8(`@${body}*${hex(crc32(utf8(body)))}\n`));
    const reply = this.#board.output.splice(0).filter((line) => line.startsWith("@<")).map(parse);
    if (reply.at(-1)?.word !== "ok") {
      throw new Error(reply.at(-1)?.message ?? `The firmware did not answer ${command}.`);
    }
    return reply;
  }

  /**
   * Returns the hash by which the board then knows the file.
   * @param {"model" | "text" | "weights"} kind
   * @param {Uint8Array} file
   */
  upload(kind, file) {
    const hash = hex(crc32(kind === "weights" ? file.subarray(48, -4) : file.subarray(16)));
    this.request("upload", { [kind]: hash, size: file.length });
    for (let at = 0; at < file.length; at += PUT_BYTES) {
      const bytes = btoa(String.fromCharCode(...file.subarray(at, at + PUT_BYTES)));
      this.request("put", { [kind]: hash, at, bytes });
    }
    return hash;
  }

  /** A file, from `at` to its end. @param {string} name */
  read(name, at = 0) {
    const parts = [];
    for (let total = Infinity; at < total; at += READ_BYTES) {
      const reply = this.request("read", { name, at, size: READ_BYTES });
      total = Number(reply.pop()?.total);
      parts.push(...reply.map((line) => fromBase64(line.bytes)));
    }
    return joined(parts);
  }
}

/** @param {string} text */
function escaped(text) {
  return text.replace(/["%@]|[^ -~\P{ASCII}]/gu, (found) => `%${hex(found.charCodeAt(0), 2)}`);
}

/** @param {string} line @returns {Fields} */
function parse(line) {
  const body = line.slice(0, line.lastIndexOf("*"));
  const fields = [...body.matchAll(/ (\w+)=(?:"([^"]*)"|([^ ]*))/g)]
    .map(([, key, quoted, plain]) => [key, decodeURIComponent(quoted ?? plain)]);
  return { ...Object.fromEntries(fields), word: body.split(" ")[1] };
}
