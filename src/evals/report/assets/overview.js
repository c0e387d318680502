// Draws the overview of a run: its comparisons, its pass rates and the grid of attempts.
const filter = { text: "", verdict: "" };
const byName = new Intl.Collator("en", { numeric: true }).compare;
const notice = (...content) => h("div", { class: "card answer warning" }, content);

// Lists what sets an attempt apart from others with the same verdict.
const remarksOn = (attempt) => [
  attempt.is_flagged && "flagged",
  attempt.ended_by && `ended by ${attempt.ended_by.replace("_", " ")}`,
  attempt.needs_outside_changes && "needs outside changes",
  attempt.is_retried && "retried",
  hasChanged(attempt) && `changed from ${labelOf(attempt.earlier_verdict)}`,
].filter(Boolean);

function isShown(attempt) {
  const haystack = [attempt.experiment, attempt.eval, labelOf(attempt.verdict), attempt.reason, ...remarksOn(attempt)]
    .join(" ").toLowerCase();
  const words = filter.text.toLowerCase().split(/\s+/);
  return words.every((word) => haystack.includes(word)) && ["", attempt.verdict].includes(filter.verdict);
}

function differenceRow(each) {
  return h("div", { class: "difference" },
    h("span", {}, each.eval),
    muted(`${each.passed}/${each.counted} against ${each.baseline_passed}/${each.baseline_counted}`),
    h("strong", { class: each.difference > 0 ? "passed" : "failed" }, points(each.difference)));
}

function comparisonCard(comparison) {
  const winner = comparison.difference > 0 ? "passed" : "failed";
  const tone = comparison.clear ? winner : comparison.could_be_overturned ? "warning" : "";
  const differing = comparison.differing_evals;
  const differences = () => differing.length === 0
    ? h("p", { class: "muted" }, "They have the same rate on every eval.")
    : disclosure({ class: "differences", open: differing.length <= 5 },
      `They differ on ${differing.length} of ${countOf(comparison.evals, "eval")}`,
      () => folded(differing, "eval", differenceRow, 10, 10));
  return h("div", { class: `card answer ${tone}` },
    h("p", {}, comparison.conclusion),
    comparison.evals > 0 && [h("p", {}, comparison.clustered_conclusion), differences()]);
}

function intervalRow(label, interval, rate) {
  return h("div", { class: "interval" },
    muted(label),
    interval
      ? [h("div", { class: "track" }, bar(...interval, "range"), bar(rate, rate, "point")),
        h("span", {}, interval.map(percent).join(" to "))]
      : muted("needs two evals"));
}

function experimentCard(experiment) {
  const { agent, model } = run.attempts.find((each) => each.experiment === experiment.name) ?? {};
  const graded = experiment.passed + experiment.failed;
  const rate = experiment.pass_rate;
  const passed = `${experiment.counted_passed} of ${experiment.counted} ${experiment.early_exit ? "first attempts " : ""}passed`;
  return h("section", { class: "card" },
    h("div", { class: "row" },
      h("h3", {}, experiment.name),
      experiment.name === run.baseline && tag("baseline"),
      experiment.scripted && tag("scripted"),
      experiment.errored > 0 && tag(`${experiment.errored} errored`, "errored"),
      experiment.flagged_passes > 0 && tag(`${experiment.flagged_passes} flagged`, "warning")),
    h("p", { class: "muted" }, model ? `${agent} · ${model}` : agent),
    h("p", {},
      h("span", { class: graded > 0 ? "rate" : "rate none" }, graded > 0 ? percent(rate) : "not graded"), " ",
      muted(`${graded > 0 ? `${passed} · ` : ""}${experiment.left_out} left out`)),
    graded > 0 && h("div", { class: "intervals" },
      h("div", { class: "muted caption" }, "95% interval of the pass rate on"),
      intervalRow("these evals", experiment.ci95, rate),
      intervalRow("other tasks like these", experiment.clustered_ci95, rate)),
    facts({
      [`pass@${experiment.k}`]: graded > 0 ? percent(experiment.pass_at_k) : null,
      Score: score(experiment.mean_score),
      "Mean time": graded > 0 ? duration(experiment.mean_duration_ms) : null,
      ...usageFacts(experiment.usage),
      ...Object.fromEntries(Object.entries(experiment.skills_loaded).map(
        ([skill, count]) => [`Loaded ${skill}`, `${count} of ${graded}`])),
    }),
    notesList(experiment.notes));
}

function changedVerdicts() {
  if (!run.attempts.some((each) => each.earlier_verdict)) return null;
  const changed = run.attempts.filter(hasChanged);
  const row = (attempt) => h("p", {},
    h("a", { href: linkTo(attempt) }, `${attempt.experiment}/${nameOf(attempt)}`), " ",
    verdictTag(attempt.earlier_verdict), " → ", verdictTag(attempt.verdict));
  return [
    h("h2", {}, "Changed verdicts"),
    h("div", { class: "card changed" }, changed.length > 0 ? folded(changed, "attempt", row, 5, 5) : "No verdict changed."),
  ];
}

function cell(attempt) {
  const remarks = remarksOn(attempt);
  const state = [labelOf(attempt.verdict), ...remarks].join(", ");
  return h("a", {
    class: `cell ${attempt.verdict} ${remarks.length > 0 ? "marked" : ""}`,
    href: linkTo(attempt),
    "aria-label": `${attempt.experiment}, ${attempt.eval}, attempt ${attempt.attempt}: ${state}`,
    title: [state, attempt.reason].filter(Boolean).join("\n"),
  }, MARKS[attempt.verdict]);
}

function grid() {
  const rows = new Map();
  const names = run.experiments.map((each) => each.name);
  for (const attempt of run.attempts.filter(isShown)) {
    if (!rows.has(attempt.eval)) rows.set(attempt.eval, names.map(() => []));
    rows.get(attempt.eval)[names.indexOf(attempt.experiment)].push(cell(attempt));
  }
  if (rows.size === 0) return h("table", {}, h("tr", {}, h("td", { class: "muted" }, "No attempt matches.")));
  return h("table", {},
    h("thead", {}, h("tr", {}, ["Eval", ...names].map((name) => h("th", { scope: "col" }, name)))),
    h("tbody", {}, [...rows.keys()].sort(byName).map((name) =>
      h("tr", {}, h("th", { scope: "row" }, name), rows.get(name).map((cells) => h("td", {}, cells))))));
}

function overview() {
  const holder = h("div", { class: "card grid" }, grid());
  const setting = (key) => (event) => {
    filter[key] = event.target.value;
    holder.replaceChildren(grid());
  };
  return [
    run.missing > 0 && notice(`The run lacks ${run.missing} of its ${countOf(run.planned, "planned attempt")}.`),
    run.comparisons.map(comparisonCard),
    h("div", { class: "experiments" }, run.experiments.map(experimentCard)),
    changedVerdicts(),
    h("h2", {}, "Attempts"),
    h("div", { class: "row filters" },
      h("input", {
        id: "search", type: "search", value: filter.text, input: setting("text"),
        placeholder: "Filter by eval, experiment, verdict or reason", "aria-label": "Filter by eval, experiment, verdict or reason",
      }),
      h("select", { "aria-label": "Verdict", change: setting("verdict") },
        ["", ...Object.keys(MARKS)].map((value) =>
          h("option", { value, selected: value === filter.verdict }, labelOf(value) || "All verdicts")))),
    holder,
    run.attempts.some((each) => remarksOn(each).length > 0) && h("p", { class: "muted legend" },
      "A dot marks an attempt that is flagged, ended early, was retried, needs outside changes or has a changed verdict."),
  ];
}
