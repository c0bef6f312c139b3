// The page reads without this script, which adds the filters and opens what a link points at.
const filters = document.getElementById("filters");
const search = document.getElementById("search");

function applyFilters() {
  const statuses = [...filters.querySelectorAll(":checked")].map((box) => box.value);
  const words = search.value.toLowerCase().split(/\s+/);
  for (const scenario of document.querySelectorAll(".scenario")) {
    const terms = scenario.dataset.terms.toLowerCase();
    scenario.hidden = !statuses.includes(scenario.dataset.status) || !words.every((word) => terms.includes(word));
  }
  for (const group of document.querySelectorAll(".group")) {
    group.hidden = !group.querySelector(".scenario:not([hidden])");
  }
  document.getElementById("no-match").hidden = Boolean(document.querySelector(".group:not([hidden])"));
}

function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  if (!target) return;
  if (target.closest("[hidden]")) {
    filters.reset();
    applyFilters();
  }
  for (let part = target; part; part = part.parentElement.closest("details")) part.open = true;
  target.scrollIntoView();
  target.querySelector("summary")?.focus({ preventScroll: true });
}

filters.hidden = false;
filters.addEventListener("input", applyFilters);
filters.addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", () => reveal(location.hash));
addEventListener("click", (event) => {
  // Following a link a second time changes no hash.
  if (event.target.closest("a")?.hash === location.hash) reveal(location.hash);
});
addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== search) {
    event.preventDefault();
    search.focus();
  }
});
reveal(location.hash);
