// Keeps the address and the page in step: `#PLACE?FILTERS`. The query is left alone, as a host may have signed it.

/** A scenario answers to its id, or to its name with or without the number of its run. */
function scenarioCalled(name) {
  const answers = (it) => [it.id.replace(/^\d+:/, ""), nameOf(it), it.id.match(/^\d+:/) + nameOf(it)].includes(name);
  return scenarios.find((it) => it.id === name) ?? scenarios.find(answers);
}

/** A run, a scenario, or a request or leak in one. For a part that is not there, its scenario. */
function elementAt(place) {
  if (!place) return null;
  const whole = scenarioCalled(place);
  if (whole) return whole;
  const [, name, part] = place.match(/^(.+)(:[^:]+)$/s) ?? [];
  const scenario = name && scenarioCalled(name);
  if (!scenario) return document.getElementById(place);
  unpack(scenario);
  return document.getElementById(scenario.id + part) ?? scenario;
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function hashFor(id) {
  const query = filtersAsQuery();
  return `#${id}${query && `?${query}`}`;
}

/** The element that the address names. */
let current = null;

function nameInAddress(element) {
  current = element;
  history.replaceState(null, "", location.href.split("#")[0] + hashFor(element?.id ?? "").replace(/^#$/, ""));
}

function followAddress() {
  const [, place, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  setFilters(query);
  current = elementAt(decoded(place));
  const missing = document.getElementById("missing");
  missing.hidden = Boolean(current || !place);
  missing.textContent = missing.hidden ? "" : `This report has nothing called ${decoded(place)}.`;
  if (!current) {
    if (place || query) scrollTo(0, listStart());
    return;
  }
  if (current.closest(".scenario[hidden]")) setFilters("");
  if (current.matches(".scenario")) unpack(current);
  for (let part = current.closest("details"); part; part = part.parentElement.closest("details")) part.open = true;
  nameInAddress(current);
  current.scrollIntoView();
  (current.querySelector(":scope > summary") ?? current).focus({ preventScroll: true });
}

addEventListener("hashchange", followAddress);
filters.addEventListener("input", () => nameInAddress(current?.closest("[hidden]") ? null : current));
addEventListener("click", (event) => {
  const link = event.target.closest("a");
  const details = event.target.closest("summary")?.parentElement;
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) {
    event.preventDefault();
    const hash = hashFor(link.hash.slice(1));
    if (hash === location.hash) followAddress();
    else location.hash = hash;
  } else if (details?.id && !details.open) {
    // The click has yet to open it.
    unpack(details);
    nameInAddress(details);
  } else if (details?.id && details.contains(current)) {
    nameInAddress(details.parentElement.closest(".scenario"));
  }
});
followAddress();
