// DOM and API helpers. Text is inserted only as text nodes, never as HTML.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
export function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** @param {string} id */
export const getElement = (id) =>
  /** @type {HTMLElement} */ (document.getElementById(id));

/** Escapes control and format characters as <U+XXXX>. @param {string} text */
export const escapeInvisible = (text) =>
  text.replace(
    /[^\P{C}\n\t]/gu,
    (character) =>
      `<U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}>`,
  );

/** @param {string | number} timestamp */
export const formatUtc = (timestamp) =>
  new Date(timestamp).toISOString().slice(0, 19).replace("T", " ");

/** @param {unknown} message */
export function showNotice(message) {
  getElement("notice").textContent =
    message instanceof Error ? message.message : String(message);
  getElement("notice").hidden = false;
}

/** Returns the current query string with `changes` applied, omitting empty values. @param {Record<string, string>} changes */
export function buildLink(changes) {
  const parameters = Object.entries({
    ...Object.fromEntries(new URLSearchParams(location.search)),
    ...changes,
  });
  return `?${new URLSearchParams(parameters.filter(([, value]) => value))}`;
}

/**
 * @param {string} route
 * @param {object} [body] If set, the request is a POST.
 * @returns {Promise<any>}
 */
export async function callApi(route, body) {
  const response = await fetch(
    `api/${route}`,
    body && { method: "POST", body: JSON.stringify(body) },
  );
  if (response.status === 401) location.reload();
  const responseBody = await response.json();
  if (!response.ok) throw new Error(responseBody.error);
  return responseBody;
}
