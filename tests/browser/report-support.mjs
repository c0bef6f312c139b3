// Results for the report's tests: real runs of the reference client, and variations on them.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expandAll, scenario, scratch } from "./support.mjs";

export const REUSE = "refresh/many-rotations";
export const WIDE_PHONE = { width: 390, height: 844 };

export const url = (name) => pathToFileURL(join(scratch, name)).href;
export const shown = (page) => page.locator(".scenario:visible .name").allTextContents();
export const stored = (folder) => JSON.parse(readFileSync(join(scratch, folder, "result.json"), "utf8"));

scenario(1, "run", REUSE, "bridge-setup", "--client", "reference:keeps-old-refresh-token", "--out", "reuse");
const real = stored("reuse");

/** A real scenario's evidence under another name, with these findings. */
export function made(name, findings = [], rest = {}) {
  const levels = findings.map(({ level }) => level);
  const verdict = levels.includes("error") ? "fail" : levels.includes("warning") ? "warn" : "pass";
  const model = real.scenarios.find((it) => it.name === REUSE);
  return { ...model, name, suite: name.split("/")[0], summary: "A summary", typed_notes: [], verdict, findings, ...rest };
}

export const finding = (rule, rest = {}) => ({ rule, level: "error", basis: "spec", message: `it broke ${rule}`, ...rest });
export const runOf = (scenarios, rest = {}) => ({ ...real, client: "acme", typed_notes: [], selected: scenarios.length, scenarios, ...rest });

/** Renders runs as a user would, from stored files, and gives the page's address. */
export function render(exitCode, name, ...runs) {
  const files = runs.map((_, position) => `${name}-${position}.json`);
  runs.forEach((run, position) => writeFileSync(join(scratch, files[position]), JSON.stringify(run)));
  scenario(exitCode, "report", ...files, "--html", `${name}.html`);
  return url(`${name}.html`);
}

/** A run with a cause and its symptom, a warning, a known failure, a pass that was adapted, and a skip. */
export function mixed() {
  const [{ step, request }] = real.scenarios.flatMap((it) => it.findings).filter((it) => it.rule === "refresh/reused-token");
  const findings = [finding("client/call-failed", { step, cause: "refresh/reused-token" }), finding("refresh/reused-token", { step, request, hint: "Take a lock." })];
  return runOf([
    made("refresh/first", findings),
    made("refresh/second", findings),
    made("retry/late-401", [], { typed_notes: [{ kind: "adapted", how: "the client is slow" }] }),
    made("retry/noisy", [finding("retry/loop", { level: "warning", actual: "eleven resends" })]),
    made("storage/readable", [finding("leak/readable-store", { known: "waiting for upstream" })]),
    { name: "storage/logout", suite: "storage", verdict: "skip", enabled_by: "commands.logout" },
  ]);
}

/** Opens everything, what was packed too. */
export async function expandEverything(page) {
  await expandAll(page);
  await page.waitForFunction(() => !document.querySelector(".packed, noscript"));
  await expandAll(page);
}

/** Fails unless the middle of the element is in the window, and nothing clips or covers it. */
export async function assertInSight(locator) {
  const isOnTop = (element) => {
    const [{ x, y, width, height }] = element.getClientRects();
    return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  };
  assert.ok(await locator.evaluate(isOnTop), `${locator} is out of sight`);
}
