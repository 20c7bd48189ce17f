// Whether a run on the Klingon ended with the host's weights.
import { byId, make, say } from "./dom.js";
import { contents } from "./remote.js";

const bitsCheck = byId("bits", HTMLElement);

export function clearBits() {
  bitsCheck.replaceChildren();
  bitsCheck.className = "";
}

/** @param {Uint8Array<ArrayBuffer>} weights @param {string} preset @param {number} seed */
export async function compareBits(weights, preset, seed) {
  if (!isSecureContext) {
    const advice = "To compare the weights with the host's, open the page from disk or HTTPS.";
    return say(bitsCheck, advice, true);
  }
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", weights));
  const ours = Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
  const hosts = contents.presets[preset].hostWeights[seed];
  const command = make("code", `qapla train --recipe ${preset} --seed ${seed}`);
  const verdict = make("p"), hashes = make("dl", ...hashEntry("SHA-256 in this tab", ours));
  if (!hosts) {
    verdict.append("The page does not hold the host's weights for this seed. ");
    verdict.append("To compare them, run ", command, " and find this hash in its manifest.json.");
  } else if (hosts === ours) {
    verdict.append(make("strong", "These are the host's weights, to the bit. "));
    verdict.append(command, " ends with the same.");
    bitsCheck.className = "same";
  } else {
    verdict.append(make("strong", "These weights differ from the host's. "));
    verdict.append("Please tell us your browser.");
    bitsCheck.className = "problem";
  }
  if (hosts) hashes.append(...hashEntry("On the host", hosts));
  bitsCheck.replaceChildren(verdict, hashes);
}

/** @param {string} where @param {string} hash */
const hashEntry = (where, hash) => [make("dt", where), make("dd", make("code", hash))];
