// Draws long texts as blocks of a bounded height that show the start and the end.

const LONGEST_LINE = 1000;
const TERMINAL_CODES = /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)/g;
const SIGN_OF_FAILURE = /\b(?:FAIL|FAILED|ERROR|[A-Z]\w{0,40}Error)\b|\berror[:[]|^not ok |\bpanicked at /;

// `startOf` and `endOf` never split a surrogate pair.
const startOf = (text, length) => text.slice(0, length).replace(/[\ud800-\udbff]$/, "");
const endOf = (text, length) => text.slice(-length).replace(/^[\udc00-\udfff]/, "");

// Drops colour codes, and starts a new line where a progress bar would have overwritten one.
const linesOf = (text) => text.replace(TERMINAL_CODES, "").trimEnd().split(/\r\n|\r|\n/);

function lineView(line, tone) {
  const element = h("span", { class: `line ${tone ?? ""}` });
  const kept = LONGEST_LINE * 0.3;
  const unfold = () => element.replaceChildren(line);
  if (line.length <= LONGEST_LINE) unfold();
  else {
    const label = `Show ${countOf(line.length - 2 * kept, "more character")}`;
    element.append(startOf(line, kept), h("button", { type: "button", class: "more", click: unfold }, label), endOf(line, kept));
  }
  return element;
}

const linesView = (lines, first, last) => folded(lines, "line", (line) => lineView(line), first, last);
const prose = (text) => h("div", { class: "said" }, linesView(linesOf(text), 12, 20));

// For a command that has failed, the first sign of a failure stays in view wherever it is.
function output(text, hasFailed = false) {
  if (text.trim() === "") return null;
  const lines = linesOf(text);
  const sign = hasFailed ? lines.findIndex((line) => SIGN_OF_FAILURE.test(line)) : -1;
  return h("pre", { tabindex: 0 }, sign < 0
    ? linesView(lines, 8, 14)
    : [linesView(lines.slice(0, sign), 3, 2), lineView(lines[sign], "sign"), linesView(lines.slice(sign + 1), 6, 10)]);
}

const titled = (title, text, hasFailed = false) =>
  text.trim() !== "" && h("div", { class: "stream" }, h("div", { class: "muted caption" }, title), output(text, hasFailed));

// The text has no file headers, so a line's first character alone says what it is.
function hunksView(hunks) {
  const tones = { "+": "passed", "-": "failed", " ": "" };
  const draw = (line) => lineView(line, tones[line[0]] ?? "muted");
  return h("pre", { class: "patch", tabindex: 0 }, folded(hunks.split("\n"), "line", draw, 150, 50));
}
