// Chooses the view from the URL, and handles the keyboard and the theme. This script comes last.
const current = () => allAttempts.find((attempt) => linkTo(attempt) === location.hash);
let shownBefore;

// A file holds the details of every attempt. The server sends those of one when it is opened.
async function detailsOf(attempt) {
  if (document.getElementById(attempt.key)) return data(attempt.key);
  const response = await fetch(`attempts/${attempt.key}`);
  if (!response.ok) throw new Error((await response.text()).trim());
  return response.json();
}

async function viewOf(attempt) {
  if (!attempt) {
    const isUnknown = location.hash.startsWith("#/");
    return [isUnknown && notice("This run does not have the attempt that the link names."), overview()];
  }
  let details;
  try {
    details = await detailsOf(attempt);
  } catch (error) {
    return [attemptHeader(attempt),
      notice("The attempt could not be loaded. Is ", h("code", {}, "sandfork view"), ` still running? (${error.message})`)];
  }
  return attemptView(attempt, details);
}

async function show() {
  const attempt = current();
  const view = await viewOf(attempt);
  // The reader may have moved on while the attempt was loading.
  if (attempt !== current()) return;
  document.getElementById("view").replaceChildren(h("div", {}, view));
  document.title = `${attempt ? `${nameOf(attempt)} · ${attempt.experiment}` : run.run} · sandfork`;
  scrollTo(0, 0);
  // Move the focus, so that keyboard navigation continues from where it was.
  const cells = [...document.querySelectorAll("a.cell")];
  const target = attempt ? document.querySelector("h1") : cells.find((each) => each.hash === shownBefore);
  target?.focus();
  shownBefore = location.hash;
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const attempt = current();
  const step = { j: 1, k: -1 }[event.key];
  if (step) {
    const next = attempt ? neighbour(attempt, step) : run.attempts.filter(isShown).at(step > 0 ? 0 : -1);
    if (next) location.hash = linkTo(next);
  } else if (event.key === "Escape" && attempt) {
    location.hash = "";
  } else if (event.key === "/" && !attempt) {
    event.preventDefault();
    document.getElementById("search").focus();
  }
}

const theme = document.documentElement.classList;
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
theme.toggle("dark", prefersDark.matches);
prefersDark.addEventListener("change", () => theme.toggle("dark", prefersDark.matches));
document.getElementById("theme").addEventListener("click", () => theme.toggle("dark"));
document.getElementById("about").textContent =
  `Run ${run.run} · ${new Date(run.started_ms).toLocaleString()} · ${countOf(run.attempts.length, "attempt")}`;
addEventListener("hashchange", show);
addEventListener("keydown", onKey);
show();
