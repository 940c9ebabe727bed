// Renders the outcome counts, the hash chain status and the activity chart.
import {
  callApi,
  getElement,
  buildLink,
  createElement,
  showNotice,
  formatUtc,
} from "./dom.js";

/** @typedef {{state: string, detail: string, checked_unix_seconds?: number}} Chain */
/** @typedef {{first_second: number, seconds_per_span: number, spans: number[][], chain: Chain}} Overview */

const POLL_INTERVAL_MS = 1000;

// A new id makes the server verify the chain after this page has loaded.
const PAGE_ID = crypto.getRandomValues(new Uint32Array(2)).join("-");

// In the order of the counts in a histogram bucket.
const OUTCOMES = [
  ["ok", "Succeeded"],
  ["refused", "Refused"],
  ["failed", "Failed or cancelled"],
  ["unknown", "Unknown writes"],
];

/** @param {number[]} counts */
const sumCounts = (counts) => counts.reduce((a, b) => a + b, 0);

/** @param {Overview} overview */
function drawTiles({ spans, chain }) {
  getElement("tiles").replaceChildren(
    ...OUTCOMES.map(([outcome, label], i) => {
      const count = sumCounts(spans.map((bucket) => bucket[i]));
      return createElement(
        "a",
        {
          className: `tile ${count > 0 ? outcome : "quiet"}`,
          href: buildLink({ outcome, phase: "" }),
        },
        createElement("strong", {}, count.toLocaleString("en")),
        label,
      );
    }),
    createElement(
      "div",
      { className: `tile ${chain.state}` },
      createElement("strong", {}, `Chain ${chain.state}`),
      createElement("small", {}, chain.detail),
      chain.checked_unix_seconds === undefined
        ? ""
        : createElement(
            "small",
            {},
            `Checked at ${formatUtc(chain.checked_unix_seconds * 1000)} UTC.`,
          ),
    ),
  );
}

/** @param {Overview} overview */
function drawChart({
  spans,
  first_second: firstSecond,
  seconds_per_span: bucketSeconds,
}) {
  const maxCount = Math.max(...spans.map(sumCounts));
  /** @param {number} i */
  const formatBucketStart = (i) =>
    formatUtc((firstSecond + i * bucketSeconds) * 1000);
  getElement("chart").replaceChildren(
    ...spans.map((bucket, i) => {
      const title = `${formatBucketStart(i)}: ${bucket.map((count, j) => `${count} ${OUTCOMES[j][0]}`).join(", ")}`;
      const bar = createElement("a", {
        title,
        tabIndex: -1,
        href: buildLink({
          since: formatBucketStart(i),
          until: formatBucketStart(i + 1),
        }),
      });
      bucket.forEach((count, j) => {
        if (count > 0)
          bar.appendChild(
            createElement("i", { className: OUTCOMES[j][0] }),
          ).style.height = `${(100 * count) / maxCount}%`;
      });
      return bar;
    }),
  );
  getElement("axis").replaceChildren(
    ...[
      formatBucketStart(0),
      `Tallest bar: ${maxCount.toLocaleString("en")}`,
      formatBucketStart(spans.length),
    ].map((text) => createElement("span", {}, text)),
  );
}

/** @param {URLSearchParams} filter */
export async function showOverview(filter) {
  /** @type {Overview} */
  const overview = await callApi(`overview?${filter}&page_id=${PAGE_ID}`);
  drawTiles(overview);
  drawChart(overview);
  if (overview.chain.state === "checking")
    setTimeout(() => showOverview(filter).catch(showNotice), POLL_INTERVAL_MS);
}
