// The report's data, and the building blocks that its views share. This script comes first.
"use strict";

const data = (id) => JSON.parse(document.getElementById(id).textContent);
const run = data("run");
// The page also has the attempts of other runs that this one continues.
const allAttempts = run.attempts;
run.attempts = allAttempts.filter((attempt) => attempt.run === run.run);

// Creates an element. All content enters the page here, and a string always becomes a text node.
function h(name, attributes, ...children) {
  const element = document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) {
    if (key === "style") Object.assign(element.style, value);
    else if (typeof value === "function") element.addEventListener(key, value);
    else if (value !== false && value != null) element.setAttribute(key, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child !== false && child != null) element.append(child);
  }
  return element;
}

const MARKS = { passed: "✓", failed: "✗", errored: "!", skipped: "–", ungraded: "?" };
const labelOf = (verdict) => (verdict === "ungraded" ? "not graded" : verdict);
const tag = (text, tone = "") => h("span", { class: `tag ${tone}` }, text);
const verdictTag = (verdict) => tag(labelOf(verdict), verdict);
const endingTag = (ending) => ending && tag(`ended by: ${ending.replace("_", " ")}`, "warning");
const muted = (text) => h("span", { class: "muted" }, text);
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;
const countOf = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const nameOf = (attempt) => `${attempt.eval} #${attempt.attempt}`;
const hasChanged = (attempt) => attempt.earlier_verdict != null && attempt.earlier_verdict !== attempt.verdict;

function linkTo(attempt) {
  const parts = [attempt.experiment, attempt.eval, attempt.attempt];
  if (attempt.run !== run.run) parts.push(attempt.run);
  return "#/" + parts.map(encodeURIComponent).join("/");
}

// Adds decimals so that no value is rounded to 0 or to `whole`, as result_text.cpp does.
function exactly(value, decimals, whole) {
  const isExtreme = (number) => number === 0 || Math.abs(number) === whole;
  while (decimals < 12 && !isExtreme(value) && isExtreme(+value.toFixed(decimals))) ++decimals;
  return value.toFixed(decimals);
}

const percent = (share) => `${exactly(100 * share, 0, 100)}%`;
const points = (difference) => (difference > 0 ? "+" : "") + exactly(100 * difference, 0, 100);
const score = (value) => (value == null ? null : exactly(value, 2, 1));

function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60000) return `${(ms / 1000).toFixed(1)} s`;
  return `${Math.floor(ms / 60000)} min ${Math.floor(ms / 1000) % 60} s`;
}

function usageFacts(usage) {
  const tokens =
    usage.input_tokens + usage.output_tokens + usage.cache_read_tokens + usage.cache_creation_tokens;
  const cost = usage.cost_usd;
  return {
    "Total tokens": tokens > 0 ? compact(tokens) : "–",
    "Total cost": cost == null ? "–" : `$${exactly(cost, cost < 1 ? 3 : 2, 0)}`,
  };
}

// Draws a list of named values, and leaves out the values that are null.
const facts = (values) =>
  h("dl", {}, Object.entries(values).map(([name, value]) =>
    value != null && h("div", {}, h("dt", {}, name), h("dd", {}, value))));

// Draws a bar. `from` and `to` are fractions of its track's width.
const bar = (from, to, kind = "") =>
  h("span", { class: kind, style: { left: `${100 * from}%`, width: `${100 * (to - from)}%` } });

const notesList = (notes) => notes.length > 0 && h("ul", { class: "notes" }, notes.map((note) => h("li", {}, note)));

// A `details` element that makes its content when it is first opened.
function disclosure(attributes, summary, makeContent) {
  const element = h("details", attributes, h("summary", {}, summary));
  const fill = () => {
    if (element.open && element.children.length === 1) element.append(h("div", {}, makeContent()));
  };
  element.addEventListener("toggle", fill);
  fill();
  return element;
}

// Draws the first and the last items of a long list, with a button for those between them.
function folded(items, noun, draw, first, last) {
  const drawOne = (item) => (item.left_out
    ? h("p", { class: "muted" }, `This page leaves out ${countOf(item.left_out, noun)} here.`)
    : draw(item));
  if (items.length <= first + last + 5) return items.map(drawOne);
  const middle = items.slice(first, -last);
  const count = middle.reduce((sum, item) => sum + (item.left_out ?? 1), 0);
  const unfold = (event) => {
    const rest = h("div", { tabindex: -1 }, middle.map(drawOne));
    event.currentTarget.replaceWith(rest);
    rest.focus({ preventScroll: true });
  };
  return [
    items.slice(0, first).map(drawOne),
    h("button", { type: "button", class: "more", click: unfold }, `Show ${countOf(count, `more ${noun}`)}`),
    items.slice(-last).map(drawOne),
  ];
}
