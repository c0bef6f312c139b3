// Narrows the list of scenarios and the comparison.
const filters = document.getElementById("filters");
const search = document.getElementById("search");
const suite = document.getElementById("suite");
const differing = document.getElementById("differing");
const statusBoxes = [...filters.querySelectorAll("[name=status]")];
const scenarios = [...document.querySelectorAll(".scenario")];
const rows = [...document.querySelectorAll(".comparison tbody tr")];

const scenariosIn = (row) => [...row.querySelectorAll("a")].map((link) => document.getElementById(link.hash.slice(1)));
const nameOf = (scenario) => scenario.querySelector(".name").textContent;
const texts = new Map();

/** What a scenario says of itself, without its traffic and output. */
function textOf(scenario) {
  if (!texts.has(scenario)) {
    const parts = scenario.querySelectorAll(".name, .about, .point, .note, .rule, .message, .finding dd");
    texts.set(scenario, [scenario.dataset.suite, ...[...parts].map((part) => part.textContent)].join(" ").toLowerCase());
  }
  return texts.get(scenario);
}

function applyFilters() {
  const statuses = statusBoxes.filter((box) => box.checked).map((box) => box.value);
  // The terminal writes a rule as `error[refresh/reused-token]:`.
  const words = search.value.toLowerCase().split(/[\s[\]:`]+/).filter(Boolean);
  const wanted = differing?.checked && new Set(rows.filter((row) => row.matches(".differs")).flatMap(scenariosIn));
  for (const scenario of scenarios) {
    scenario.hidden = !(
      statuses.includes(scenario.dataset.status) &&
      (!suite.value || scenario.dataset.suite === suite.value) &&
      (!wanted || wanted.has(scenario)) &&
      words.every((word) => textOf(scenario).includes(word))
    );
  }
  for (const row of rows) row.hidden = scenariosIn(row).every((scenario) => scenario.hidden);
  for (const group of document.querySelectorAll(".group")) group.hidden = !group.querySelector(".scenario:not([hidden])");

  const all = differing ? rows : scenarios;
  const shown = all.filter((it) => !it.hidden).length;
  const total = `${all.length} scenario${all.length === 1 ? "" : "s"}`;
  document.getElementById("count").value = shown === all.length ? total : shown ? `${shown} of ${total}` : "No scenario matches";
}

/** Where the bar lies in the page when it does not stick. */
const listStart = () => document.getElementById("list").getBoundingClientRect().top + scrollY;

function filtersAsQuery() {
  const hide = statusBoxes.filter((box) => !box.checked).map((box) => box.value);
  const fields = { q: search.value, suite: suite.value, hide: hide.join(" "), differing: differing?.checked && 1 };
  return String(new URLSearchParams(Object.entries(fields).filter(([, value]) => value)));
}

function setFilters(query) {
  const fields = new URLSearchParams(query);
  search.value = fields.get("q") ?? "";
  suite.value = fields.get("suite");
  if (suite.selectedIndex < 0) suite.value = "";
  for (const box of statusBoxes) box.checked = !fields.get("hide")?.split(" ").includes(box.value);
  if (differing) differing.checked = fields.has("differing");
  applyFilters();
}

filters.hidden = false;
const measureBar = () => document.documentElement.style.setProperty("--bar", `${filters.offsetHeight}px`);
new ResizeObserver(measureBar).observe(filters);
measureBar();
filters.addEventListener("input", () => {
  // A shorter list would leave a reader who had scrolled down at its end.
  const wasScrolled = listStart() < scrollY;
  applyFilters();
  if (wasScrolled) scrollTo(0, listStart());
});
filters.addEventListener("submit", (event) => event.preventDefault());
addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== search) {
    event.preventDefault();
    search.focus();
  }
});
