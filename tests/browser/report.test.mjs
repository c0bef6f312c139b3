// The HTML report, made from real runs of the reference client.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { HOSTILE, PHONE, assertAccessible, assertFitsWidth, expandAll, open, scenario, scratch } from "./support.mjs";

const url = (name) => pathToFileURL(join(scratch, name)).href;
const shown = (page) => page.locator(".scenario:visible .name").allTextContents();

const REUSE = "refresh/many-rotations";
scenario(1, "run", REUSE, "bridge-setup", "--client", "reference:keeps-old-refresh-token", "--out", "reuse");
scenario(1, "run", "native-401-retry", "--client", "reference:token-on-stderr", "--out", "leak");
scenario(1, "report", "reuse", "leak", "--html", "both.html");
const reuse = url("reuse/report.html");

test("the failure comes first and open, with its rule, fault and offending request", async (t) => {
  const page = await open(t, reuse);
  assert.match(await page.locator("h1").textContent(), /keeps-old-refresh-token/);
  assert.deepEqual(await shown(page), [REUSE, "bridge-setup"]);
  assert.match(await page.locator(".findings:visible").innerText(), /refresh\/reused-token/);
  assert.deepEqual(await page.locator(".lanes:visible b").allTextContents(), ["client", "browser", "AS", "resource"]);
  assert.ok(await page.locator(".row.faulted .fault:visible").count());
  assert.match(await page.locator(".row.offending").first().innerText(), /\/token refresh_token/);
  assert.match(await page.locator('.token[data-standing="reused"]').innerText(), /refresh-token#1/);
});

test("an arrow runs from its sender's lane to its receiver's", async (t) => {
  const page = await open(t, reuse);
  const middle = async (lane) => {
    const box = await page.locator(".lanes:visible b", { hasText: lane }).boundingBox();
    return box.x + box.width / 2;
  };
  const line = await page.locator(".row.offending .rightward .line").first().boundingBox();
  assert.ok(Math.abs(line.x - (await middle("client"))) < 2);
  assert.ok(Math.abs(line.x + line.width - (await middle(/^AS$/))) < 2);
});

test("a finding links to its request, which opens to show headers and bodies", async (t) => {
  const page = await open(t, reuse);
  assert.equal(await page.locator(".opened:visible").count(), 0);
  await page.locator(".finding a").first().click();
  const opened = await page.locator(".row.offending[open] .opened").innerText();
  assert.match(opened, /content-type\s+application\/x-www-form-urlencoded/);
  assert.match(opened, /refresh_token = ‹refresh-token#1›/);
  assert.match(opened, /"error": "invalid_grant"/);
});

test("an uneventful login starts folded, and a link from its token opens it", async (t) => {
  const page = await open(t, reuse);
  const exchange = page.locator(".scenario[open] .row", { hasText: "authorization_code ‹code#1›" });
  assert.ok(await exchange.isHidden());
  await page.locator(".scenario[open] .origin", { hasText: "traded code#1" }).getByRole("link").click();
  await exchange.locator(".opened").waitFor();
  const labels = await page.locator(".scenario[open] .label").allTextContents();
  const position = (text) => labels.findIndex((label) => label.includes(text));
  assert.equal(position("callback") + 1, position("authorization_code"));
});

test("filters narrow the list, and a link undoes them", async (t) => {
  const page = await open(t, reuse);
  await page.getByLabel("Filter by scenario or rule").fill("reused-token");
  assert.deepEqual(await shown(page), [REUSE]);
  await page.getByRole("checkbox", { name: "fail" }).uncheck();
  assert.deepEqual(await shown(page), []);
  assert.ok(await page.getByText("No scenario matches.").isVisible());
  await page.getByRole("link", { name: "bridge-setup: pass" }).click();
  await page.locator('.scenario[data-status="pass"][open]').waitFor();
  assert.deepEqual(await shown(page), [REUSE, "bridge-setup"]);
});

test("the keyboard alone filters, and opens a scenario", async (t) => {
  const page = await open(t, reuse);
  await page.keyboard.type("/bridge-setup");
  for (const key of ["Tab", "Tab", "Tab", "Enter"]) await page.keyboard.press(key);
  assert.deepEqual(await page.locator(".scenario[open]:visible .name").allTextContents(), ["bridge-setup"]);
});

test("it reads without scripts", async (t) => {
  const page = await open(t, reuse, { javaScriptEnabled: false });
  assert.ok(await page.locator(".row.offending").first().isVisible());
  assert.ok(await page.getByRole("search").isHidden());
});

test("a leak is marked in the client's output", async (t) => {
  const page = await open(t, url("leak/report.html"));
  assert.equal(await page.locator(".output mark:visible").first().textContent(), "‹refresh-token#1›");
});

test("clients stand side by side, and a verdict leads to its evidence", async (t) => {
  const page = await open(t, url("both.html"));
  assert.equal(await page.getByRole("columnheader").count(), 3);
  await page.getByRole("row", { name: "bridge-setup" }).getByRole("link").click();
  await page.locator('.scenario[data-status="pass"][open]').waitFor();
});

for (const [colorScheme, background] of [["light", "rgb(246, 247, 249)"], ["dark", "rgb(14, 17, 22)"]]) {
  test(`it is accessible in ${colorScheme}`, async (t) => {
    const page = await open(t, url("both.html"), { colorScheme });
    await page.locator(".row.offending > summary").first().click();
    assert.equal(await page.evaluate(() => getComputedStyle(document.body).backgroundColor), background);
    await assertAccessible(page);
  });
}

test("it fits a phone with everything open", async (t) => {
  for (const address of [reuse, url("both.html")]) {
    const page = await open(t, address, { viewport: PHONE });
    await expandAll(page);
    await assertFitsWidth(page);
  }
});

test("what a hostile client prints and calls itself stays text", async (t) => {
  writeFileSync(join(scratch, "hostile.txt"), `${HOSTILE}\n${"x".repeat(1000)}\n`);
  const profile = `name = ${JSON.stringify(HOSTILE)}\n[commands]\nbridge = ["sh", "-c", 'cat "$0"; cat "$0" >&2', "{{dir}}/hostile.txt"]`;
  writeFileSync(join(scratch, "hostile.toml"), profile);
  scenario(1, "run", "bridge-first-use", "--client", "hostile.toml", "--html", "hostile.html");

  // With the page's own policy off, only the escaping stands between the text and the browser.
  const page = await open(t, url("hostile.html"), { bypassCSP: true, viewport: PHONE });
  await expandAll(page);
  assert.ok((await page.locator("h1").textContent()).startsWith(HOSTILE.slice(0, 50)));
  assert.ok((await page.locator(".output pre").last().textContent()).includes(HOSTILE));
  assert.equal(await page.locator("img").count(), 0);
  assert.equal(await page.evaluate(() => window.hacked), undefined);
  await assertFitsWidth(page);
});
