// Keeps the page in step with the stage. All HTML comes from the server, which escapes it.
const POLL_MS = 250;
const RETRY_MS = 2000;
// A stage that is suspended accepts connections, and never answers.
const ANSWER_MS = 8000;
const $ = (id) => document.getElementById(id);
const shown = new Map();
const running = new Set();
let version = 0;
let shownLife;
let toastTimer;

class Refused extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

async function api(method, path, body) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("key")}` };
  let reply, json;
  try {
    reply = await fetch(path, { method, headers, body, signal: AbortSignal.timeout(ANSWER_MS) });
    json = await reply.json();
  } catch {
    setStopped(true);
    throw new Error("The stage does not answer, so this may not have been done");
  }
  setStopped(false);
  if (!reply.ok) throw new Refused(reply.status, json.error);
  return json;
}

function setStopped(isStopped) {
  $("stopped").hidden = !isStopped;
  for (const group of document.querySelectorAll("fieldset")) group.disabled = isStopped;
  if (isStopped) setLink("stopped", "fail");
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

// Says beside a field what is wrong with it, or with no text that nothing is.
function complain(field, text = "") {
  $(`${field}-error`).textContent = text;
  $(field).setAttribute("aria-invalid", text !== "");
}

// Request numbers start again after a reset and on a new stage, so no row may outlive either.
function startAfresh(life) {
  if (life === shownLife) return;
  shownLife = life;
  shown.clear();
  traffic.replaceChildren();
  setFollowing(true);
}

async function draw(key) {
  const view = await api("GET", `/view?seen=${version}`);
  if (isPressed || key !== sessionStorage.getItem("key")) return;
  startAfresh(`${key} ${view.resets}`);
  version = view.version;
  $("unlock").hidden = true;
  $("stage").hidden = false;
  const changed = Object.entries(view.parts).filter(([id, html]) => shown.get(id) !== html);
  if (changed.length > 0) keepingPlace((isRead) => changed.forEach(([id, html]) => patch($(id), html, isRead)));
  for (const [id, html] of changed) shown.set(id, html);
  setLink("live", "pass");
}

function lock(isWrong) {
  sessionStorage.removeItem("key");
  version = 0;
  $("unlock").hidden = false;
  $("stage").hidden = true;
  setLink(isWrong ? "wrong key" : "needs the key", isWrong ? "fail" : "warn");
  complain("key", isWrong ? "That is not this stage's key. A stage gets a new one each time it starts." : "");
}

async function poll() {
  let wait = POLL_MS;
  const key = sessionStorage.getItem("key");
  try {
    if (key) await draw(key);
  } catch (error) {
    if (error.status !== 401) wait = RETRY_MS;
    else if (key === sessionStorage.getItem("key")) lock(true);
  }
  setTimeout(poll, wait);
}

// Runs a control, unless it is still running, and says how it went.
async function attempt(event, work) {
  event.preventDefault();
  const control = event.target;
  if (running.has(control)) return;
  running.add(control);
  try {
    const said = await work();
    if (said) toast(said, "pass");
  } catch (error) {
    toast(error.message, "fail");
  }
  running.delete(control);
}

async function arm() {
  complain("fault");
  try {
    return `Armed: ${(await api("POST", "/faults", $("fault").value)).description}`;
  } catch (error) {
    if (error.status !== 400) throw error;
    complain("fault", error.message);
    $("fault").focus();
  }
}

function useKey(key) {
  sessionStorage.setItem("key", key);
  version = 0;
}

function takeKey() {
  if (!location.hash.startsWith("#key=")) return;
  useKey(location.hash.slice("#key=".length));
  history.replaceState(null, "", "/");
}

function showPreset() {
  $("fault").value = $("preset").value;
  complain("fault");
}

// The second click of a double click, and a key that is held down, ask for nothing more.
function ignoreRepeat(event) {
  const isRepeat = event.detail > 1 || (event.repeat && event.key === "Enter");
  if (!isRepeat || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}

for (const type of ["click", "keydown"]) addEventListener(type, ignoreRepeat, { capture: true });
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
    if (row) showRow(row);
    else toast("That request is no longer on the page; `scenario ctl journal` prints them all", "fail");
  }
});

$("clock").addEventListener("submit", (event) =>
  attempt(event, async () => {
    const [isSleep, length] = [event.submitter?.id === "sleep", $("seconds").value.trim()];
    await api("POST", isSleep ? "/sleep" : "/clock", JSON.stringify({ seconds: length }));
    return `${isSleep ? "The machine slept for" : "The servers' clock moved by"} ${length}`;
  }),
);
$("arm").addEventListener("submit", (event) => attempt(event, arm));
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
$("unlock").addEventListener("submit", (event) => {
  event.preventDefault();
  complain("key");
  useKey(encodeURIComponent($("key").value.split("#key=").pop().trim()));
});
$("preset").addEventListener("change", showPreset);
addEventListener("hashchange", takeKey);

takeKey();
if (!sessionStorage.getItem("key")) lock(false);
showPreset();
poll();
