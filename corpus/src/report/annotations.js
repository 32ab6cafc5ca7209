"use strict";
// Shared by the report and the server's page. Users' text enters a page only as text nodes.

function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  // Not spread into one call: a long row can have more parts than a call takes.
  children.flat().forEach((child) => element.append(child));
  return element;
}

const RIGHT_TO_LEFT = /[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}]/gu;

// By most of the letters. The browser would go by the first, which is often a Latin name.
function detectDirection(text) {
  const countMatches = (pattern) => text.match(pattern)?.length ?? 0;
  return 2 * countMatches(RIGHT_TO_LEFT) > countMatches(/\p{L}/gu) ? "rtl" : "ltr";
}

const createGap = () => createElement("span", { className: "gap", title: "Something is probably missing here" });

// Each of `words`, `gaps` and `issues` has a `start` and an `end` in code points. Issues may overlap.
function renderText(text, words = [], gaps = [], issues = []) {
  const characters = [...text];
  const [wordIndices, issueIndices] = [0, 0].map(() => new Int32Array(characters.length).fill(-1));
  words.forEach(({ start, end }, index) => wordIndices.fill(index, start, end));
  // Where issues overlap, the shorter one is shown, since the longer one stays visible around it.
  const byLength = issues.toSorted((a, b) => b.end - b.start - (a.end - a.start));
  byLength.forEach(({ start, end }, index) => issueIndices.fill(index, start, end));
  const gapOffsets = new Set(gaps.map(({ start }) => start));

  const line = createElement("div", { className: "text", dir: detectDirection(text) });
  let parent = line;
  for (let start = 0, end = 1; start < characters.length; start = end++) {
    const isContinued = (indices) => indices[end] === indices[start];
    while (end < characters.length && isContinued(wordIndices) && isContinued(issueIndices) && !gapOffsets.has(end)) end++;
    const isNewSpan = start === 0 || issueIndices[start] !== issueIndices[start - 1];
    if (gapOffsets.has(start)) (isNewSpan ? line : parent).append(createGap());
    if (isNewSpan) {
      const issue = byLength[issueIndices[start]];
      parent = issue ? line.appendChild(createElement("span", { className: `span ${issue.severity}`, title: issue.message })) : line;
    }
    const part = characters.slice(start, end).join("");
    parent.append(wordIndices[start] < 0 ? part : createElement("mark", {}, part));
  }
  if (gapOffsets.has(characters.length)) line.append(createGap());
  return line;
}

function renderIssues(issues) {
  // A message quotes the text's items in backticks.
  const renderMessage = (message) =>
    message.split(/`([^`]+)`/).map((part, index) => (index % 2 ? createElement("code", { dir: "auto" }, part) : part));
  const renderIssue = ({ check, severity, message }) =>
    createElement("li", {}, createElement("span", { className: `badge ${severity}` }, `${check} ${severity}`), " ", renderMessage(message));
  return issues.length ? [createElement("ul", { className: "issues" }, issues.map(renderIssue))] : [];
}

const createSeverityBadge = (severity) =>
  createElement("span", { className: `badge ${severity === "critical" ? "critical" : "severity"}` }, severity);

function renderErrorSpans(spans = []) {
  const renderSpan = ({ text, severity, confidence }) =>
    createElement("li", {}, createSeverityBadge(severity), " ", createElement("bdi", {}, text), ` (${confidence.toFixed(2)})`);
  return spans.length ? [createElement("ul", { className: "issues" }, spans.map(renderSpan))] : [];
}

const createCriticalBadge = (title = "") => createElement("span", { className: "badge critical", title }, "critical error");

// `measure` names the main output. The other parameters say which outputs the model has.
function renderLegend({ measure, hasRating, hasHter, hasCritical, hasWords, hasErrorSpans }) {
  const createSample = (className, text) => createElement("span", { className }, text);
  const direction = measure === "effort" ? "Lower is better" : "Higher is better";
  const entries = [
    hasWords && [createElement("mark", {}, "word"), "The model finds it probably mistranslated."],
    hasWords && [createGap(), "The model finds that something is probably missing here."],
    hasErrorSpans && [createSeverityBadge("major"), "The severity of an error that the model marks, with its confidence from 0 to 1."],
    [createSample("span error", "error"), "A check failed: the translation is almost certainly wrong."],
    [createSample("span warning", "warning"), "A check failed, but a correct translation can look like this too."],
    hasCritical && [createCriticalBadge(), "The meaning has probably changed in a way that matters. With a built-in model, an error also sets it and caps the score at −1.5."],
    ["score", "effort"].includes(measure) && [
      "Score",
      hasRating
        ? "Higher is better: (rating − 62.5) / 25, so −2.5 is a rating of 0, and 1.5 one of 100."
        : `${direction}, on the scale of the model's training labels. Compare only the scores of one model.`,
    ],
    hasRating && ["Rating", "The predicted human rating, from 0 (worst) to 100 (best)."],
    hasHter && ["HTER", "The predicted edits per word, from 0 (none) to 1."],
    hasCritical && ["P(critical)", "The model's probability of a critical error, from 0 to 1."],
  ].filter(Boolean);
  const renderEntry = ([term, text]) => createElement("div", {}, createElement("dt", {}, term), createElement("dd", {}, text));
  return [
    createElement("dl", {}, entries.map(renderEntry)),
    createElement("p", {}, "The model and the checks miss errors: a translation with no mark can still be wrong."),
  ];
}
