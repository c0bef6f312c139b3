// A scenario's evidence is text until it is wanted. See packed.rs for the format.
const fragments = [];
const packedParts = [...document.querySelectorAll(".packed")];
const fragmentsByPart = new Map();

/** A part refers to fragments of those before it, so they are read first. */
function unpacked(part) {
  while (!fragmentsByPart.has(part)) {
    const next = packedParts[fragmentsByPart.size];
    const own = next.textContent.split(/(?=<[^/])/).map((fragment) => {
      if (/^<\d/.test(fragment)) return fragments[fragment.slice(1)];
      fragments.push(fragment);
      return fragment;
    });
    fragmentsByPart.set(next, own);
  }
  return fragmentsByPart.get(part).join("");
}

function unpack(scenario) {
  const part = scenario.querySelector(".packed, noscript");
  if (part) part.outerHTML = part.matches(".packed") ? unpacked(part) : part.textContent;
}

document.documentElement.classList.add("scripted");
document.addEventListener("toggle", ({ target }) => target.matches(".scenario[open]") && unpack(target), true);
