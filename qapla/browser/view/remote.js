import { byId } from "./dom.js";

/** @import {Calls, Contents, Progress} from "../contents.d.ts" */

/** @type {Contents} */
export const contents = JSON.parse(byId("contents", HTMLScriptElement).text);

// A page that is opened from disk may start a worker only from a blob.
const script = new Blob([byId("worker", HTMLScriptElement).text], { type: "text/javascript" });
const address = URL.createObjectURL(script);

/** A worker, which answers calls in the order in which they were made. */
export class Remote {
  #worker = new Worker(address);
  /** @type {{resolve: (result: never) => void, reject: (error: Error) => void}[]} */
  #waiting = [];

  /**
   * @param {(progress: Progress) => void} [onProgress]
   * @param {(error: Error) => void} [onCrash]
   */
  constructor(onProgress, onCrash) {
    this.#worker.onmessage = ({ data }) => {
      if (data.progress) onProgress?.(data.progress);
      else if ("error" in data) this.#waiting.shift()?.reject(new Error(data.error));
      else this.#waiting.shift()?.resolve(/** @type {never} */ (data.result));
    };
    this.#worker.onerror = ({ message }) => {
      const error = new Error(`The firmware cannot run in this browser: ${message}`);
      this.#waiting.splice(0).forEach(({ reject }) => reject(error));
      onCrash?.(error);
    };
    this.call("open", contents);
  }

  /**
   * @template {keyof Calls} Name
   * @param {Name} name
   * @param {Parameters<Calls[Name]>} values
   * @returns {Promise<ReturnType<Calls[Name]>>}
   */
  call(name, ...values) {
    this.#worker.postMessage({ name, values });
    return new Promise((resolve, reject) => this.#waiting.push({ resolve, reject }));
  }

  /** Calls that are still waiting are never answered. */
  close() {
    this.#worker.terminate();
    this.#worker.onmessage = null;
  }
}
