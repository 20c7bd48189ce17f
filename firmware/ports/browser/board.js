// The browser board's hardware: the rest of app/port.h, which board.c imports.

/**
 * @typedef {object} Firmware The exports of board.c.
 * @property {WebAssembly.Memory} memory
 * @property {() => void} boot
 * @property {() => void} poll
 * @property {() => void} serve
 * @property {() => number} line
 * @property {(length: number) => number} predict
 */

const FILE_MISSING = -1;
const [FILE_READ, FILE_CREATE] = [0, 1];
const SCREEN_BYTES = 1024;

export class Board {
  /** What the firmware has sent, a line at a time. @type {string[]} */
  output = [];
  /** The display's latest frame. */
  frame = new Uint8Array(SCREEN_BYTES);

  #firmware;
  #input = new Uint8Array();
  #restMs = 0;
  #decoder = new TextDecoder();

  /** @param {WebAssembly.Module} module */
  constructor(module) {
    const env = { ...this.#clocks(), ...this.#sockets(), ...this.#flash() };
    this.#firmware = /** @type {Firmware} */ (new WebAssembly.Instance(module, { env }).exports);
    this.#firmware.boot();
  }

  /** Has the firmware answer a request, and no more. @param {Uint8Array<ArrayBuffer>} line */
  serve(line) {
    this.#input = line;
    this.#firmware.serve();
  }

  /** Runs the firmware for about so long. Returns how long it may then rest. @param {number} ms */
  run(ms) {
    const end = performance.now() + ms;
    this.#restMs = 0;
    while (!this.#restMs && performance.now() < end) this.#firmware.poll();
    return this.#restMs;
  }

  /**
   * The probabilities of the first `choices` symbols, after a line of at most 1,024.
   * @param {number[]} symbols
   * @param {number} choices
   */
  predict(symbols, choices) {
    const { memory, line, predict } = this.#firmware;
    new Uint16Array(memory.buffer, line(), symbols.length).set(symbols);
    return new Float32Array(memory.buffer, predict(symbols.length), choices).slice();
  }

  /** @param {number} at @param {number} [size] */
  #bytes(at, size) {
    return new Uint8Array(this.#firmware.memory.buffer, at, size);
  }

  /** @param {number} at */
  #string(at) {
    return this.#decoder.decode(this.#bytes(at, this.#bytes(at).indexOf(0)));
  }

  #clocks() {
    return {
      qp_port_milliseconds: () => performance.now(),
      qp_port_microseconds: () => performance.now() * 1000,
      /** @param {number} ms */
      qp_port_idle: (ms) => this.#restMs = ms,
    };
  }

  /** @returns {Record<string, (...words: number[]) => unknown>} */
  #sockets() {
    return {
      qp_port_show: (at) => this.frame.set(this.#bytes(at, SCREEN_BYTES)),
      qp_port_serial_read: (_channel, at, capacity) => {
        const taken = this.#input.subarray(0, capacity);
        this.#bytes(at).set(taken);
        this.#input = this.#input.subarray(capacity);
        return taken.length;
      },
      qp_port_serial_write: (_channel, at, size) => {
        this.output.push(this.#decoder.decode(this.#bytes(at, size)));
        return true;
      },
    };
  }

  /**
   * Files in RAM, which last as long as the board. A handle is a file's index.
   * @returns {Record<string, (...words: number[]) => unknown>}
   */
  #flash() {
    /** @type {{name: string | null, bytes: Uint8Array, size: number}[]} */
    const files = [];
    /** @param {string | null} name */
    const find = (name) => files.findIndex((file) => file.name === name);
    /** @param {string | null} name */
    const empty = (name) => ({ name, bytes: new Uint8Array(), size: 0 });
    /** @param {number} nameAt */
    const remove = (nameAt) => {
      const file = find(this.#string(nameAt));
      if (file < 0) return FILE_MISSING;
      files[file] = empty(null);
      return 0;
    };
    return {
      qp_port_mount: () => 0,
      qp_port_format: () => true,
      qp_port_open: (nameAt, mode) => {
        const name = this.#string(nameAt);
        if (mode === FILE_CREATE) remove(nameAt);
        if (mode !== FILE_READ && find(name) < 0) {
          files[find(null) < 0 ? files.length : find(null)] = empty(name);
        }
        return find(name) < 0 ? FILE_MISSING : find(name);
      },
      qp_port_size: (file) => files[file].size,
      qp_port_read: (file, offset, at, size) => {
        const { bytes, size: end } = files[file];
        const part = bytes.subarray(offset, Math.min(offset + size, end));
        this.#bytes(at).set(part);
        return part.length;
      },
      qp_port_write: (handle, offset, at, size) => {
        const file = files[handle], held = file.bytes;
        file.size = Math.max(file.size, offset + size);
        if (file.size > held.length) (file.bytes = new Uint8Array(2 * file.size)).set(held);
        file.bytes.set(this.#bytes(at, size), offset);
        return 0;
      },
      qp_port_close: () => 0,
      qp_port_rename: (fromAt, toAt) => {
        const file = files[find(this.#string(fromAt))];
        if (!file) return FILE_MISSING;
        remove(toAt);
        file.name = this.#string(toAt);
        return 0;
      },
      qp_port_remove: remove,
    };
  }
}
