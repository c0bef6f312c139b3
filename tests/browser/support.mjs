// What every browser test needs: the binary, a browser, and checks that hold for any page.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import axe from "axe-core";
import { chromium } from "playwright-core";

export const PHONE = { width: 360, height: 740 };
/** Markup that runs or loads something wherever it is not escaped. */
export const HOSTILE = `"'></pre></title><img src=x onerror="window.hacked=1"><script>window.hacked=1</script>`;

/** A folder that is removed when the test file ends. */
export const scratch = mkdtempSync(join(tmpdir(), "authstage-browser-"));

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
});

after(async () => {
  await browser.close();
  rmSync(scratch, { recursive: true });
});

/** Runs the binary in the scratch folder and checks its exit code. */
export function scenario(exitCode, ...args) {
  const run = spawnSync(process.env.SCENARIO, args, { cwd: scratch, encoding: "utf8", maxBuffer: 1 << 28 });
  assert.equal(run.status, exitCode, `${run.error ?? ""}${run.stdout}${run.stderr}`);
  return run.stdout;
}

/** Opens a page for the test `t`, which fails if the page logs an error or asks an origin besides `others` for anything. */
export async function open(t, url, options = {}, others = []) {
  const page = await browser.newPage(options);
  // Only a failing test waits this long, and the gate keeps the cores busy with other tests.
  page.setDefaultTimeout(90_000);
  const problems = [];
  const { protocol, origin, pathname } = new URL(url);
  const own = protocol === "file:" ? `file://${pathname}` : `${origin}/`;
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("request", (request) => [own, ...others].some((start) => request.url().startsWith(start)) || problems.push(request.url()));
  t.after(async () => {
    await page.close();
    assert.deepEqual(problems, []);
  });
  await page.goto(url);
  return page;
}

/** Opens every collapsed part of the page. */
export function expandAll(page) {
  return page.locator("details").evaluateAll((all) => all.forEach((details) => (details.open = true)));
}

/** Fails on any breach of WCAG 2.1 AA that axe can see, such as low contrast. */
export async function assertAccessible(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => axe.run({ runOnly: ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"] }));
  assert.deepEqual(violations.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`), []);
}

/** Fails if the page has to be scrolled sideways. */
export async function assertFitsWidth(page) {
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), page.viewportSize().width);
}
