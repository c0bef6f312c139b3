// Keeps the page in step with the stage. All HTML comes from the server, which escapes it.
const POLL_MS = 250;
const RETRY_MS = 2000;
const $ = (id) => document.getElementById(id);
const shown = new Map();
let version = 0;
let toastTimer;

class Refused extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

async function api(method, path, body) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("key")}` };
  const reply = await fetch(path, { method, headers, body });
  const json = await reply.json();
  if (!reply.ok) throw new Refused(reply.status, json.error);
  return json;
}

function setLink(text, status) {
  if ($("link").textContent === text) return;
  $("link").textContent = text;
  $("link").dataset.status = status;
}

function toast(text, status) {
  $("toast").textContent = text;
  $("toast").dataset.status = status;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").textContent = ""), status === "fail" ? 10000 : 3000);
}

// Replaces a part, but keeps what the reader has opened, focused or scrolled to.
function fill(id, html) {
  if (shown.get(id) === html) return;
  shown.set(id, html);
  const part = $(id);
  const name = (row) => row.id || row.textContent;
  const open = new Set([...part.querySelectorAll("details[open]")].map(name));
  const focused = part.contains(document.activeElement) && document.activeElement.closest("[id]").id;
  const top = part.scrollTop;
  part.innerHTML = html;
  for (const row of part.querySelectorAll("details")) row.open = open.has(name(row));
  if (focused && focused !== id) ($(focused)?.querySelector("summary") ?? $(focused))?.focus({ preventScroll: true });
  part.scrollTop = top;
}

async function draw() {
  const view = await api("GET", `/view?seen=${version}`);
  version = view.version;
  $("unlock").hidden = true;
  $("stage").hidden = false;
  const traffic = $("traffic");
  const atEnd = traffic.scrollTop + traffic.clientHeight >= traffic.scrollHeight - 40;
  for (const [id, html] of Object.entries(view.parts)) fill(id, html);
  if (atEnd && view.parts.traffic) traffic.scrollTop = traffic.scrollHeight;
  setLink("live", "pass");
}

function lock() {
  sessionStorage.removeItem("key");
  version = 0;
  $("unlock").hidden = false;
  $("stage").hidden = true;
  setLink("needs the key", "warn");
}

async function poll() {
  let wait = POLL_MS;
  try {
    if (sessionStorage.getItem("key")) await draw();
    else lock();
  } catch (error) {
    if (error.status === 401) lock();
    else setLink("stopped", "fail");
    wait = error.status === 401 ? POLL_MS : RETRY_MS;
  }
  setTimeout(poll, wait);
}

// Runs a control, and says how it went.
async function attempt(event, work) {
  event.preventDefault();
  try {
    const said = await work();
    if (said) toast(said, "pass");
  } catch (error) {
    toast(error.message, "fail");
  }
}

function takeKey() {
  if (!location.hash.startsWith("#key=")) return;
  sessionStorage.setItem("key", location.hash.slice("#key=".length));
  history.replaceState(null, "", "/");
}

function showPreset() {
  const fields = Object.entries(JSON.parse($("preset").value));
  const spaced = (value) => JSON.stringify(value, null, 1).replace(/\n\s*/g, " ");
  $("fault").value = `{\n${fields.map(([key, value]) => `  "${key}": ${spaced(value)}`).join(",\n")}\n}`;
}

addEventListener("click", (event) => {
  const control = event.target.closest("[data-path]");
  if (control) {
    attempt(event, async () => {
      await api(control.dataset.method, control.dataset.path);
      return `${control.textContent}: done`;
    });
  }
  const link = event.target.closest('a[href^="#request:"]');
  if (link) {
    event.preventDefault();
    const row = $(link.hash.slice(1));
    if (!row) return toast("That request is no longer on the page", "fail");
    row.open = true;
    row.scrollIntoView({ block: "nearest" });
    row.querySelector("summary").focus({ preventScroll: true });
  }
});

$("clock").addEventListener("submit", (event) =>
  attempt(event, async () => {
    await api("POST", "/clock", JSON.stringify({ seconds: $("seconds").valueAsNumber }));
    return `The servers' clock moved ${$("seconds").value} s`;
  }),
);
$("arm").addEventListener("submit", (event) =>
  attempt(event, async () => `Armed: ${(await api("POST", "/faults", $("fault").value)).description}`),
);
$("mint").addEventListener("click", (event) =>
  attempt(event, async () => {
    if (!navigator.clipboard) throw new Error("No clipboard at this address: use `scenario ctl mint`");
    await navigator.clipboard.writeText((await api("POST", "/mint")).access_token);
    return "A new access token is on the clipboard";
  }),
);
$("save").addEventListener("click", (event) =>
  attempt(event, async () => {
    const { toml } = await api("GET", "/scenario");
    $("toml").textContent = toml;
    URL.revokeObjectURL($("download").href);
    $("download").href = URL.createObjectURL(new Blob([toml], { type: "application/toml" }));
    $("saved").showModal();
  }),
);
$("unlock").addEventListener("submit", (event) =>
  attempt(event, async () => {
    sessionStorage.setItem("key", encodeURIComponent($("key").value.trim()));
    await draw();
  }),
);
$("preset").addEventListener("change", showPreset);
addEventListener("hashchange", takeKey);

takeKey();
showPreset();
poll();
