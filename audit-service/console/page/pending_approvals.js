// Renders the pending approval requests.
import {
  callApi,
  getElement,
  createElement,
  showNotice,
  formatUtc,
} from "./dom.js";

/** @typedef {{id: string, question: string, expires: number, is_own: boolean}} ApprovalRequest */

const POLL_INTERVAL_MS = 3000;

/** @param {ApprovalRequest} request @param {boolean} canApprove */
function createCard(
  { id, question: promptText, expires, is_own: isOwn },
  canApprove,
) {
  /** @param {boolean} approve */
  const sendResponse = (approve) =>
    callApi("answer", { id, approve }).then(
      () =>
        showResult(
          approve
            ? "Approved. It runs once, when the agent sends it again."
            : "Declined.",
        ),
      showNotice,
    );
  const actions = createElement(
    "p",
    {},
    createElement(
      "button",
      {
        className: "primary",
        disabled: !canApprove || isOwn,
        onclick: () => sendResponse(true),
      },
      "Approve",
    ),
    createElement(
      "button",
      { disabled: !canApprove, onclick: () => sendResponse(false) },
      "Decline",
    ),
    createElement(
      "small",
      {},
      isOwn
        ? "This is your own call. It needs a second person."
        : `Expires at ${formatUtc(expires * 1000).slice(11)} UTC.`,
    ),
  );
  /** @param {string} text */
  const showResult = (text) =>
    actions.replaceChildren(createElement("strong", {}, text));
  return {
    showResult,
    actions,
    element: createElement(
      "div",
      { className: "question" },
      createElement("pre", {}, promptText),
      actions,
    ),
  };
}

/** Polls for pending requests. Cards are only appended, so that no button moves during a click. @param {boolean} canApprove @param {boolean} showIfEmpty */
export function pollPendingApprovals(canApprove, showIfEmpty) {
  const requestedId = new URLSearchParams(location.search).get("approval");
  /** @type {Map<string, ReturnType<typeof createCard>>} */
  const cards = new Map();
  const emptyMessage = createElement(
    "p",
    {},
    requestedId
      ? "This approval request has expired, or is already answered."
      : "No call is waiting.",
  );
  const refreshCards = async () => {
    /** @type {ApprovalRequest[]} */
    const pendingRequests = (await callApi("waiting")).filter(
      (/** @type {ApprovalRequest} */ { id }) =>
        !requestedId || id === requestedId,
    );
    for (const request of pendingRequests.filter(({ id }) => !cards.has(id))) {
      const card = createCard(request, canApprove);
      cards.set(request.id, card);
      getElement("questions").append(card.element);
    }
    for (const [id, { actions, showResult }] of cards) {
      if (
        actions.querySelector("button") &&
        !pendingRequests.some((request) => request.id === id)
      )
        showResult("Answered or expired.");
    }
    if (cards.size > 0) emptyMessage.remove();
    else getElement("questions").append(emptyMessage);
    getElement("waiting").hidden =
      cards.size === 0 && !requestedId && !showIfEmpty;
  };
  setInterval(
    () => document.hidden || refreshCards().catch(showNotice),
    POLL_INTERVAL_MS,
  );
  return refreshCards();
}
