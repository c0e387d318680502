// Draws the page of one attempt: its checks, its changed files and its transcript.
const part = (title, isOpen, makeContent) => disclosure({ class: "part", open: isOpen }, title, makeContent);
const section = (title, ...content) => [h("h2", {}, title), h("div", { class: "card" }, content)];

// The first line of a reason is a sentence, and any other lines are a program's output.
function reasonView(reason) {
  const [first, ...rest] = reason.split("\n");
  return [first !== "" && prose(first), output(rest.join("\n"))];
}

function checkRow(check) {
  const kind = check.weight == null ? "gate" : `score ${score(check.score)}, weight ${check.weight}`;
  const hasFailed = check.verdict !== "passed";
  return disclosure({ open: hasFailed },
    [verdictTag(check.verdict), " ", h("code", {}, check.label), muted(` · ${kind}`)],
    () => [reasonView(check.reason), titled("stdout", check.stdout, hasFailed), titled("stderr", check.stderr, hasFailed)]);
}

function callRow(call, result) {
  const input = new Map(call.input);
  const gist = ["command", "file_path", "path", "pattern", "query", "url"].map((key) => input.get(key)).find(Boolean)
    ?? [...input.values()].join(" ");
  const status = result?.status ?? "unfinished";
  return disclosure({ open: status !== "completed" },
    [h("code", {}, call.name, " ", muted(startOf(gist, 110))), " ", status !== "completed" && tag(status, status)],
    () => [call.input.map(([name, value]) => titled(name, value)), titled("output", result?.text ?? "")]);
}

// A call's result is shown with it, if both are in this turn.
function transcript(events) {
  const byId = (type) => new Map(events.filter((each) => each.type === type).map((each) => [each.id, each]));
  const [calls, results] = [byId("operation.started"), byId("operation.finished")];
  const row = (label, content, tone = "") =>
    h("div", { class: "event" }, h("div", { class: tone }, label), h("div", {}, content));
  const draw = (event) => {
    switch (event.type) {
      case "message": return row(event.role === "user" ? "User" : "Agent", prose(event.text));
      case "operation.started":
        return row(event.tool === "unknown" ? "Tool" : event.tool, callRow(event, results.get(event.id)));
      case "operation.finished": return row("Result", [tag(event.status), output(event.text)]);
      case "skill.loaded": return row("Skill", tag(event.skill, "passed"));
      case "input.requested": return row("Asks", prose(`${event.text}\n${event.options.join(" · ")}`));
      case "error": return row("Error", output(event.text), "failed");
      default: return row(event.type.split(".")[0], h("div", { class: "muted" }, prose(event.text)));
    }
  };
  const own = events.filter((event) => event.type !== "operation.finished" || !calls.has(event.id));
  return folded(own, "event", draw, 15, 20);
}

// A file opens at once if it is short and one of a few.
function filesView(files) {
  const row = (file) => disclosure(
    { class: "file", open: files.length <= 5 && file.hunks !== "" && file.added + file.removed <= 60 },
    [h("code", {}, file.path), file.traits.map((trait) => [" ", tag(trait)]),
      file.added > 0 && [" ", h("span", { class: "count passed" }, `+${file.added}`)],
      file.removed > 0 && [" ", h("span", { class: "count failed" }, `−${file.removed}`)]],
    () => (file.hunks === "" ? h("p", { class: "muted" }, "There are no lines to show.") : hunksView(file.hunks)));
  return folded(files, "file", row, 20, 10);
}

function waterfall(spans) {
  const known = spans.filter((span) => !span.left_out);
  const start = known.reduce((least, span) => Math.min(least, span.start_ms), Infinity);
  const length = known.reduce((most, span) => Math.max(most, span.end_ms), start) - start || 1;
  // Spans are sorted by their start, so a parent comes before its children.
  const depths = new Map();
  for (const span of known) depths.set(span.id, Math.min(8, (depths.get(span.parent_id) ?? -1) + 1));
  const row = (span) =>
    h("div", { class: "span" },
      h("code", { title: span.name, style: { paddingLeft: `${12 * depths.get(span.id)}px` } }, span.name),
      h("div", { class: "track" },
        bar((span.start_ms - start) / length, (span.end_ms - start) / length, span.failed ? "failed" : "")),
      muted(duration(span.end_ms - span.start_ms)));
  return folded(spans, "span", row, 15, 5);
}

function command(text) {
  const code = h("code", {}, text);
  const copy = async ({ target }) => {
    try {
      await navigator.clipboard.writeText(text);
      target.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(code);
      target.textContent = "Press Ctrl-C";
    }
    setTimeout(() => (target.textContent = "Copy"), 2000);
  };
  return h("div", { class: "command" }, code,
    h("button", { type: "button", click: copy, "aria-label": `Copy ${text}` }, "Copy"));
}

// A record may come from elsewhere, and the reader will paste its ids into a shell.
const isSafeWord = (word) => /^\w[\w-]*$/.test(word ?? "");

function turnCard(turn) {
  return h("section", { class: "card" },
    h("div", { class: "row" },
      h("h3", {}, `Turn ${turn.number}`),
      turn.status !== "completed" && tag(turn.status, turn.status),
      endingTag(turn.ended_by),
      h("span", { class: "muted end" }, duration(turn.duration_ms))),
    transcript(turn.events),
    turn.stderr.trim() !== "" && part("The agent's stderr", true, () => output(turn.stderr)),
    turn.files.length > 0 && part("Changes in this turn", false, () => filesView(turn.files)),
    turn.spans.length > 0 && part("Trace", true, () => waterfall(turn.spans)),
    isSafeWord(turn.snapshot) && part("Open this turn", true, () => [
      command(`sandfork shell ${turn.snapshot}`),
      command(`sandfork continue ${turn.snapshot} 'Try another way'`)]));
}

function neighbour(attempt, step) {
  const shown = run.attempts.filter((each) => each === attempt || isShown(each));
  return shown[shown.indexOf(attempt) + step];
}

function attemptHeader(attempt) {
  const move = (text, target) => attempt.run === run.run && target && h("a", { href: linkTo(target) }, text);
  return [
    h("nav", { class: "row" }, h("a", { href: "#" }, "← Overview"), h("span", { class: "end" }),
      move("Previous", neighbour(attempt, -1)), move("Next", neighbour(attempt, 1))),
    h("div", { class: "row" },
      h("h1", { tabindex: -1 }, nameOf(attempt)),
      verdictTag(attempt.verdict),
      endingTag(attempt.ended_by),
      attempt.is_flagged && tag("flagged", "warning"),
      attempt.scripted && tag("scripted"),
      attempt.run !== run.run && tag(`from the run ${attempt.run}`)),
  ];
}

function notesCard(attempt, notes) {
  const source = allAttempts.find((each) => each.path === attempt.continued_attempt);
  const withCode = (note) => note.split(/`([^`]+)`/).map((text, index) => (index % 2 ? h("code", {}, text) : text));
  const row = (note) => (note.includes("\n") || note.length > LONGEST_LINE ? reasonView(note) : h("p", {}, withCode(note)));
  return notes.length > 0 && h("div", { class: "card answer warning remarks" },
    notes.map(row),
    source && h("p", {}, h("a", { href: linkTo(source) }, "Open the attempt that it continues")));
}

// Says where the reader finds what this page has left out.
function cutNotice(attempt) {
  const isFile = document.getElementById(attempt.key) != null;
  return notice(
    h("p", {}, "This page leaves out the middle of the longest texts and lists. All of them are in ",
      h("code", {}, `.sandfork/runs/${attempt.path}`), isFile ? ", and this command shows them:" : "."),
    isFile && isSafeWord(attempt.run) && command(`sandfork view ${attempt.run}`));
}

function changesSection(details) {
  const { files, ignored_files: ignored, left_out_of_patch: leftOut } = details;
  return (files.length > 0 || ignored.length > 0 || leftOut !== "") && section("Changed files",
    filesView(files),
    leftOut !== "" && h("div", { class: "muted" }, prose(leftOut)),
    ignored.length > 0 && part("Edits to files that git ignores", false, () => filesView(ignored)));
}

function attemptView(attempt, details) {
  return [
    attemptHeader(attempt),
    reasonView(details.reason),
    facts({
      Experiment: attempt.experiment, Agent: attempt.agent, Model: attempt.model, Score: score(attempt.score),
      Time: duration(attempt.duration_ms), ...usageFacts(attempt.total_usage), Limits: details.limits || null,
    }),
    notesCard(attempt, details.notes),
    details.damage && notice(details.damage),
    details.is_cut && cutNotice(attempt),
    details.setup_output !== "" && section("Output of the set-up command", output(details.setup_output, true)),
    details.checks.length > 0 && section("Checks",
      h("div", { class: "checks" }, details.checks.map(checkRow)),
      details.commands.length > 1 && part("Open it as the agent left it, or as the checks saw it", true,
        () => details.commands.map(command))),
    changesSection(details),
    details.turns.length > 0 && [h("h2", {}, "Transcript"), folded(details.turns, "turn", turnCard, 3, 3)],
    details.setup && section("What was installed", output(JSON.stringify(details.setup, null, 2))),
  ];
}
