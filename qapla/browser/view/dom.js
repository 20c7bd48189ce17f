/**
 * @template {Element} T
 * @param {string} id
 * @param {new () => T} kind
 */
export function byId(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new Error(`The page has no #${id}.`);
  return found;
}

/**
 * A new element. Strings become text, never markup.
 * @param {string} tag
 * @param {...(Node | string)} children
 */
export function make(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

/** The user's or the model's text, in its own direction. @param {...(Node | string)} children */
export const written = (...children) => Object.assign(make("samp", ...children), { dir: "auto" });

/**
 * Leaves an unchanged message alone, or a screen reader would repeat it.
 * @param {HTMLElement} place
 * @param {string} message
 */
export function say(place, message, isProblem = false) {
  if (place.textContent !== message) place.textContent = message;
  place.classList.toggle("problem", isProblem);
}

/** @param {HTMLElement} place @param {unknown} error */
export const sayProblem = (place, error) => say(place, /** @type {Error} */ (error).message, true);
