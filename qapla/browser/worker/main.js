// The worker: it answers the page's calls, and reports its run's progress.
/// <reference no-default-lib="true" />
/// <reference lib="webworker" />
/// <reference lib="esnext" />
import { Run } from "./run.js";
import { prepareText } from "./text.js";

/** @import {Calls, Contents} from "../contents.d.ts" */

/** @type {Contents} */
let contents;
/** @type {Run} */
let run;

/** @type {Calls} */
const calls = {
  open: (given) => void (contents = given),
  prepare: (source) => prepareText(source, contents),
  load: (order) => void (run = new Run(contents, order)),
  resume: () => run.resume((progress) => postMessage({ progress })),
  stop: () => run.stop(),
  screen: () => run.screen(),
  weights: () => run.weights(),
  read: (line) => run.read(line),
  continuation: (line, seed) => run.continuation(line, seed),
};

onmessage = ({ data: { name, values } }) => {
  try {
    postMessage({ result: Reflect.apply(Reflect.get(calls, name), null, values) });
  } catch (error) {
    postMessage({ error: /** @type {Error} */ (error).message });
  }
};
