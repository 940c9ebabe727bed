// Entry point. The page state is derived from the URL query string.
import { callApi, getElement, showNotice } from "./dom.js";
import { showOverview } from "./overview.js";
import { showRecords, showCallDetails } from "./records.js";
import { pollPendingApprovals } from "./pending_approvals.js";

const parameters = new URLSearchParams(location.search);

function setUpFilters() {
  const form = /** @type {HTMLFormElement} */ (getElement("filters"));
  const fields = /** @type {HTMLInputElement[]} */ ([
    ...form.querySelectorAll("[name]"),
  ]);
  for (const field of fields) field.value = parameters.get(field.name) ?? "";
  const readFilter = () =>
    new URLSearchParams(
      fields
        .filter(({ value }) => value)
        .map(({ name, value }) => [name, value]),
    );
  form.onsubmit = (event) => {
    event.preventDefault();
    location.search = `${readFilter()}`;
  };
  return readFilter();
}

function showAuditLog() {
  const filter = setUpFilters();
  const recordFilter = new URLSearchParams(filter);
  // An expired approval request has an "answer" record but no "outcome" record.
  const defaultPhase =
    filter.get("decision") === "needs_approval_expired" ? "answer" : "outcome";
  recordFilter.set(
    "phase",
    (filter.get("phase") ?? defaultPhase).replace("all", ""),
  );
  // With no filter, an export is the whole chain, and can be verified.
  for (const format of ["jsonl", "csv"])
    getElement(format).setAttribute(
      "href",
      `api/export?format=${format}&${filter.size > 0 ? recordFilter : ""}`,
    );
  const overviewFilter = new URLSearchParams(recordFilter);
  overviewFilter.delete("phase");
  getElement("review").hidden = false;
  const callId = parameters.get("call");
  return Promise.all([
    showRecords(recordFilter),
    showOverview(overviewFilter),
    callId && showCallDetails(callId),
  ]);
}

async function startPage() {
  /** @type {{principal: string, auditor: boolean, approver: boolean}} */
  const user = await callApi("me");
  getElement("me").textContent = user.principal;
  getElement("sign-out").onclick = () =>
    callApi("sign-out", {}).then(() => location.reload(), showNotice);
  const showsAuditLog = user.auditor && !parameters.has("approval");
  await Promise.all([
    pollPendingApprovals(user.approver, !showsAuditLog),
    showsAuditLog && showAuditLog(),
  ]);
}

startPage().catch(showNotice);
