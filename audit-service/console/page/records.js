// Renders the record list and the call details dialog.
import {
  callApi,
  getElement,
  buildLink,
  createElement,
  showNotice,
  formatUtc,
  escapeInvisible,
} from "./dom.js";

/**
 * A parsed export line. `requestText` is its SQL, or else its arguments.
 * @typedef {{timestamp: string, call_id: string, phase: string, requestText: string,
 *   row_count?: number, approved_rows?: number, duration_ms?: number,
 *   tables?: {name: string, operation: string, reach: string}[]} &
 *   Partial<Record<"principal" | "role" | "client" | "tool" | "mode" | "decision" | "query_class" |
 *   "approval_id" | "question" | "approver" | "approval_channel" | "outcome" | "error" | "policy_digest" | "trace_id", string>>} Entry
 */

/** Parses `line`, preserving numbers that exceed double precision. @param {string} line @returns {Entry} */
function parseEntry(line) {
  /** @type {(key: string, value: unknown, context?: {source?: string}) => unknown} */
  const preserveLargeNumber = (key, value, context) =>
    typeof value === "number" && String(value).length > 15
      ? (context?.source ?? value)
      : value;
  try {
    const entry = JSON.parse(line, preserveLargeNumber);
    return {
      ...entry,
      timestamp: formatUtc(entry.timestamp),
      requestText: escapeInvisible(
        entry.sql ?? JSON.stringify(entry.args) ?? entry.error ?? "",
      ),
    };
  } catch {
    return {
      timestamp: "",
      call_id: "",
      phase: "damaged",
      requestText: escapeInvisible(line),
    };
  }
}

/** @param {string} query @returns {Promise<{entries: Entry[], before: number}>} */
async function fetchRecords(query) {
  const { lines, before } = await callApi(`records?${query}`);
  return { entries: lines.map(parseEntry), before };
}

/** Returns the email or subject of `principal`, without the issuer. @param {string} principal */
const formatPrincipal = (principal) =>
  escapeInvisible(
    / <(.*)>$/s.exec(principal)?.[1] ?? principal.replace(/^[^#]*#/, ""),
  );

/** @param {number} count */
const formatRowCount = (count) =>
  `${count.toLocaleString("en")} ${count === 1 ? "row" : "rows"}`;

/** @param {Entry} entry */
function formatDecision({ decision = "", approver = "" }) {
  const verdict =
    decision.replace(/^needs_approval_?/, "") || (decision && "asked");
  return approver ? `${verdict} by ${formatPrincipal(approver)}` : verdict;
}

/** @param {Entry} entry */
function renderRecordRow(entry) {
  const { principal = "", outcome = "", row_count: count } = entry;
  const result = [
    count === undefined ? "" : formatRowCount(count),
    entry.decision?.startsWith("needs") ? formatDecision(entry) : "",
  ]
    .filter(Boolean)
    .join(", ");
  const id = entry.approval_id ?? entry.call_id;
  const link = createElement(
    "a",
    { href: buildLink({ call: id }) },
    createElement("time", {}, entry.timestamp),
    createElement(
      "span",
      { className: `badge ${outcome}` },
      outcome || entry.phase,
    ),
    createElement("span", { title: principal }, formatPrincipal(principal)),
    createElement(
      "code",
      {},
      entry.requestText.startsWith("{")
        ? `${entry.tool} ${entry.requestText.slice(0, 300)}`
        : entry.requestText.slice(0, 300),
    ),
    createElement("small", { title: result }, result),
  );
  link.onclick = (event) => {
    event.preventDefault();
    history.replaceState(null, "", link.href);
    showCallDetails(id).catch(showNotice);
  };
  return createElement("li", {}, link);
}

/** @param {Entry} entry */
function renderCallPhase(entry) {
  const { outcome, row_count: count, approved_rows: approvedRows = 0 } = entry;
  /** @type {Record<string, string>} */
  const titles = {
    question: `Asked for approval of up to ${formatRowCount(approvedRows)}`,
    answer: `Answer: ${formatDecision(entry)}${entry.approval_channel ? ` (${entry.approval_channel})` : ""}`,
    intent: "About to run",
    outcome: `Outcome: ${outcome}${count === undefined ? "" : `, ${formatRowCount(count)}`}, after ${entry.duration_ms} ms`,
  };
  const detail = entry.question ?? entry.error;
  return createElement(
    "div",
    { className: `step ${outcome ?? ""}` },
    createElement("time", {}, entry.timestamp),
    createElement("strong", {}, titles[entry.phase] ?? entry.phase),
    detail ? createElement("pre", {}, escapeInvisible(detail)) : "",
  );
}

/** @param {string} id A call id or an approval id. */
export async function showCallDetails(id) {
  const { entries } = await fetchRecords(`${new URLSearchParams({ id })}`);
  const [lastEntry] = entries;
  if (!lastEntry) throw new Error("No record has this id.");
  const detailItems = Object.entries({
    Principal: lastEntry.principal,
    Role: lastEntry.role,
    Client: lastEntry.client,
    Tool: lastEntry.tool,
    Class: lastEntry.query_class,
    Mode: lastEntry.mode,
    Decision: lastEntry.decision,
    Tables: lastEntry.tables
      ?.map(({ name, operation, reach }) => `${name} (${operation}, ${reach})`)
      .join(", "),
    Call: lastEntry.call_id,
    Trace: lastEntry.trace_id,
  }).flatMap(([name, value]) =>
    value
      ? [
          createElement("dt", {}, name),
          createElement("dd", {}, escapeInvisible(value)),
        ]
      : [],
  );
  const rulesLink = lastEntry.policy_digest
    ? createElement(
        "p",
        {},
        createElement(
          "a",
          { href: `api/rules?digest=${lastEntry.policy_digest}` },
          "The rules it was judged under",
        ),
      )
    : "";
  getElement("steps").replaceChildren(
    createElement("pre", {}, lastEntry.requestText),
    createElement("dl", {}, ...detailItems),
    rulesLink,
    ...entries.reverse().map(renderCallPhase),
  );
  const dialog = /** @type {HTMLDialogElement} */ (getElement("story"));
  dialog.onclose = () =>
    history.replaceState(null, "", buildLink({ call: "" }));
  dialog.showModal();
}

/** @param {URLSearchParams} filter @param {number} [beforeSeq] */
export async function showRecords(filter, beforeSeq = 0) {
  const { entries, before } = await fetchRecords(
    `${filter}&before=${beforeSeq}`,
  );
  getElement("records").append(...entries.map(renderRecordRow));
  getElement("none").hidden = getElement("records").childElementCount > 0;
  getElement("older").hidden = before === 0;
  getElement("older").onclick = () =>
    showRecords(filter, before).catch(showNotice);
}
