"use strict";

const PAGE_ROWS = 100;
const BIN_COUNT = 40;
const MAX_LANGUAGE_OPTIONS = 500;
const MEASURES = {
  score: { title: "Score", sign: 1 },
  effort: { title: "Score", sign: -1 },
  hter: { title: "HTER", sign: -1 },
  p_critical: { title: "P(critical)", sign: -1 },
};

const getElement = (id) => document.getElementById(id);
const formatCount = (count) => count.toLocaleString("en");

const [metadata, ...cells] = JSON.parse(getElement("data").textContent);
const measure = MEASURES[metadata.measure];
const segments = cells.map(
  ([line, system, main, std, hter, critical, overlong, source, translation, badSource, badWords, badGaps, rating, issues, ids, [languages, errorSpans]]) => ({
    line, system, main, std, hter, overlong, source, translation, badSource, badWords, badGaps, rating, issues, errorSpans,
    isCritical: critical?.[0], pCritical: critical?.[1],
    hasError: issues.some(({ severity }) => severity === "error"),
    labels: [...ids, ...languages], language: languages.map(([, value]) => value).join(" "),
  }),
);
const systems = Map.groupBy(segments, (segment) => segment.system);
const outputs = {
  measure: metadata.measure,
  hasRating: segments.some((segment) => segment.rating !== null),
  hasHter: segments.some((segment) => segment.hter !== null),
  hasCritical: segments.some((segment) => segment.pCritical !== undefined),
  hasWords: segments.some((segment) => segment.badSource.length + segment.badWords.length + segment.badGaps.length),
  hasErrorSpans: segments.some((segment) => segment.errorSpans.length),
};
const hasLabels = segments.some((segment) => segment.labels.length);

// On a narrow screen, `title` replaces the column's header.
function createCell(title, className, ...children) {
  const cell = createElement("td", { className }, ...children);
  cell.dataset.title = title;
  return cell;
}

// The distribution

const lowest = segments.reduce((minimum, { main }) => Math.min(minimum, main), Infinity);
const highest = segments.reduce((maximum, { main }) => Math.max(maximum, main), -Infinity);
const binWidth = (highest - lowest) / BIN_COUNT || 1;
const findBin = (segment) => Math.min(BIN_COUNT - 1, Math.floor((segment.main - lowest) / binWidth));
let selectedBin = null;

function drawHistogram(counted) {
  const counts = Array(BIN_COUNT).fill(0);
  counted.forEach((segment) => counts[findBin(segment)]++);
  const maxCount = Math.max(...counts);
  [...getElement("histogram").children].forEach((bar, bin) => {
    const [from, to] = [bin, bin + 1].map((edge) => (lowest + edge * binWidth).toFixed(2));
    bar.title = bar.ariaLabel = `${from} to ${to}: ${formatCount(counts[bin])}`;
    bar.ariaPressed = bin === selectedBin;
    // A lone outlier among thousands must still show.
    bar.style.setProperty("--height", `${counts[bin] && Math.max(2, (100 * counts[bin]) / maxCount)}%`);
  });
}

function drawSummary() {
  const sumField = (group, key) => group.reduce((total, segment) => total + segment[key], 0);
  const formatMean = (key) => (group) => (sumField(group, key) / group.length).toFixed(3);
  const formatTotal = (key) => (group) => {
    const count = sumField(group, key);
    return `${formatCount(count)} (${((100 * count) / group.length).toFixed(1)}%)`;
  };
  const columns = [
    systems.size > 1 && ["System", (group) => group[0].system],
    ["Segments", (group) => formatCount(group.length)],
    [`Mean ${measure.title.replace("Score", "score")}`, formatMean("main")],
    outputs.hasHter && metadata.measure !== "hter" && ["Mean HTER", formatMean("hter")],
    outputs.hasCritical && ["Flagged critical", formatTotal("isCritical")],
    ["With a check error", formatTotal("hasError")],
  ].filter(Boolean);
  const addRow = (rowCells) => getElement("systems").append(createElement("tr", {}, rowCells));
  addRow(columns.map(([title]) => createElement("th", {}, title)));
  systems.forEach((group) => addRow(columns.map(([title, format]) => createCell(title, "", format(group)))));
}

// The segments

const toSpans = (edges) => edges.flatMap((start, index) => (index % 2 ? [] : [{ start, end: edges[index + 1] }]));

function renderSegment(segment) {
  const remarks = [
    systems.size > 1 && segment.system,
    segment.std !== null && `± ${segment.std.toFixed(3)}`,
    segment.rating !== null && `Rating ${segment.rating.toFixed(0)}`,
    segment.hter !== null && metadata.measure !== "hter" && `HTER ${segment.hter.toFixed(2)}`,
    segment.pCritical !== undefined && metadata.measure !== "p_critical" && `P(critical) ${segment.pCritical.toFixed(2)}`,
    segment.overlong && "longer than the model's limit",
  ].filter(Boolean);
  const renderLabel = ([name, value]) => createElement("div", {}, `${name} `, createElement("bdi", {}, value));
  return createElement(
    "tr", {},
    createCell("Line", "line", segment.line),
    hasLabels ? [createElement("td", { className: "labels" }, segment.labels.map(renderLabel))] : [],
    createCell(measure.title, "main", segment.main.toFixed(3)),
    createCell("Source", "", renderText(segment.source, toSpans(segment.badSource))),
    createCell(
      "Translation", "",
      renderText(segment.translation, toSpans(segment.badWords), toSpans(segment.badGaps), segment.issues),
      renderErrorSpans(segment.errorSpans),
      renderIssues(segment.issues),
      createElement("div", { className: "remarks" }, segment.isCritical ? [createCriticalBadge()] : [], remarks.join(" · ")),
    ),
  );
}

// An error does not lower every model's score, and one of an inferred language lowers none.
const compareQuality = (a, b) => b.hasError - a.hasError || measure.sign * (a.main - b.main);
const ORDERS = {
  worst: compareQuality,
  best: (a, b) => compareQuality(b, a),
  line: () => 0,
  hter: (a, b) => b.hter - a.hter,
  critical: (a, b) => b.isCritical - a.isCritical || b.pCritical - a.pCritical,
};
const sortedSegments = {};
let matches = [];

const foldText = (text) => text.normalize("NFKC").toLowerCase();
const getSearchText = (segment) =>
  (segment.searchText ??= foldText([segment.source, segment.translation, ...segment.labels.map(([, value]) => value)].join("\n")));

function showMore() {
  const rows = getElement("rows");
  rows.append(...matches.slice(rows.children.length, rows.children.length + PAGE_ROWS).map(renderSegment));
  getElement("more").hidden = rows.children.length === matches.length;
}

function updateSegments() {
  const [order, query] = [getElement("order").value, foldText(getElement("search").value.trim())];
  const isSelected = (id, value) => getElement(id).selectedIndex === 0 || getElement(id).value === value;
  const [issueFilter, isCriticalOnly] = [getElement("issue").value, getElement("critical").checked];
  const [systemSet, languageSet] = [["system", systems.keys()], ["language", languages]].map(
    ([id, values]) => new Set([...values].filter((value) => isSelected(id, value))),
  );
  const filtered = (sortedSegments[order] ??= segments.toSorted(ORDERS[order])).filter(
    (segment) =>
      systemSet.has(segment.system) &&
      languageSet.has(segment.language) &&
      (!isCriticalOnly || segment.isCritical) &&
      (!issueFilter || segment.issues.some(({ check, severity }) => ["any", check, severity].includes(issueFilter))) &&
      (!query || getSearchText(segment).includes(query)),
  );
  drawHistogram(filtered);
  matches = filtered.filter((segment) => selectedBin === null || findBin(segment) === selectedBin);
  getElement("count").value = `${formatCount(matches.length)} of ${formatCount(segments.length)} segments`;
  getElement("rows").replaceChildren();
  showMore();
}

const languages = [...new Set(segments.map((segment) => segment.language))].sort();
const checks = segments.flatMap((segment) => [...new Set(segment.issues.map(({ check }) => check))]);

getElement("signature").textContent = metadata.signature;
getElement("languages").textContent = metadata.languages;
getElement("legend").append(...renderLegend(outputs));
getElement("main-title").textContent = measure.title;
getElement("labels-title").hidden = !hasLabels;
getElement("measure").textContent = `${measure.title}: ${measure.sign > 0 ? "higher" : "lower"} is better`;
[getElement("lowest").textContent, getElement("highest").textContent] = [lowest, highest].map((edge) => edge.toFixed(2));
document.querySelector(".overview").hidden = segments.length === 0;
getElement("system").hidden = systems.size < 2;
getElement("language").hidden = languages.length < 2 || languages.length > MAX_LANGUAGE_OPTIONS;
getElement("issue").hidden = checks.length === 0;
getElement("critical-label").hidden = !outputs.hasCritical;
systems.forEach((_, name) => getElement("system").append(new Option(name, name)));
languages.slice(0, MAX_LANGUAGE_OPTIONS).forEach((name) => getElement("language").append(new Option(name || "No language", name)));
for (const [check, { length }] of Map.groupBy(checks.sort(), (check) => check)) {
  getElement("issue").append(new Option(`${check} (${formatCount(length)})`, check));
}
for (const [order, isOffered] of [["hter", outputs.hasHter], ["critical", outputs.hasCritical]]) {
  if (!isOffered) getElement("order").querySelector(`[value=${order}]`).remove();
}
for (let bin = 0; bin < BIN_COUNT; bin++) {
  const onclick = () => {
    selectedBin = selectedBin === bin ? null : bin;
    updateSegments();
  };
  getElement("histogram").append(createElement("button", { type: "button", onclick }));
}
getElement("controls").oninput = updateSegments;
getElement("controls").onsubmit = (event) => event.preventDefault();
getElement("more").onclick = showMore;
drawSummary();
updateSegments();
