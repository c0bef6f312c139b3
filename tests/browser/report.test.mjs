// The HTML report, made from real runs of the reference client.
import assert from "node:assert/strict";
import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { REUSE, WIDE_PHONE, assertInSight, expandEverything, finding, made, mixed, render, runOf, shown, stored, url } from "./report-support.mjs";
import { HOSTILE, PHONE, assertAccessible, assertFitsWidth, open, scenario, scratch } from "./support.mjs";

scenario(1, "run", "native-401-retry", "--client", "reference:token-on-stderr", "--out", "leak");
const reuse = url("reuse/report.html");
const report = render(1, "mixed", mixed());
const changed = render(1, "changed", mixed(), runOf([made("refresh/first"), made("retry/noisy", [finding("retry/loop"), finding("leak/url")])]));

test("it opens on the problems, and the first Tab and Enter open the worst one's example", async (t) => {
  for (const viewport of [{ width: 1280, height: 720 }, WIDE_PHONE]) {
    const page = await open(t, report, { viewport });
    assert.deepEqual(await page.locator(".problem .rule code").allTextContents(), ["refresh/reused-token", "retry/loop", "leak/readable-store"]);
    await assertInSight(page.locator(".problem .message").first());
    for (const key of ["Tab", "Enter"]) await page.keyboard.press(key);
    await page.locator('[id="1:refresh/first"] > summary:focus').waitFor();
    await assertInSight(page.locator(".scenario[open] .message").first());
    assert.match(await page.locator(".scenario[open] .finding").innerText(), /reused-token[^]*followed[^]*call-failed/i);
    assert.ok(await page.locator(".row.offending").isVisible());
  }
});

test("a known failure looks like neither a warning nor a failure, and the legend names it", async (t) => {
  const page = await open(t, report);
  for (const kind of [".problem", ".suites .square", ".scenario", ".meter span"]) {
    const tone = (status) => page.locator(`${kind}[data-status=${status}]`).first().evaluate((it) => getComputedStyle(it).getPropertyValue("--tone"));
    assert.equal(new Set([await tone("known"), await tone("warn"), await tone("fail")]).size, 3);
  }
  assert.match(await page.getByRole("list", { name: "Legend" }).innerText(), /known\s+failed as the baseline expects/);
});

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
  await page.locator(".finding", { hasText: "refresh/reused-token" }).getByRole("link").first().click();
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

test("without scripts it has the problems, every finding, and the examples' evidence", async (t) => {
  const page = await open(t, report, { javaScriptEnabled: false });
  assert.equal(await page.locator(".problem:visible").count(), 3);
  assert.ok(await page.locator(".row.offending").first().isVisible());
  const body = async (name) => {
    await page.locator(`[id="1:${name}"] > summary`).click();
    return page.locator(`[id="1:${name}"] .body`).innerText();
  };
  assert.match(await body("retry/noisy"), /eleven resends[^]*POST \/mcp/);
  assert.match(await body("refresh/second"), /it broke refresh\/reused-token[^]*need scripts/);
  assert.ok(await page.getByRole("search").isHidden());
  assert.equal(await page.getByRole("button").count(), 0);
});

test("a finding links to its leak, which is in sight however much was printed around it", async (t) => {
  const run = stored("leak");
  const lines = "a line\n".repeat(200);
  for (const output of run.scenarios[0].output) output.tail = lines + output.tail + lines;
  const address = render(1, "buried", run);
  for (const viewport of [{ width: 1280, height: 720 }, WIDE_PHONE]) {
    const page = await open(t, address, { viewport });
    await page.getByRole("link", { name: "the leak in the output" }).first().click();
    const mark = page.locator(".leak:focus mark").first();
    assert.equal(await mark.textContent(), "‹refresh-token#1›");
    await assertInSight(mark);
  }
});

test("a full report opens with few elements, and its last scenario unpacks as it was written", async (t) => {
  // Every scenario fails twice and has a long trace, which is worse than a real client does.
  const findings = (number) => [finding(`rule/${number % 20}`, { expected: "a", actual: "b", hint: "c", step: 1, request: 7 }), finding("leak/file")];
  const scenarios = Array.from({ length: 288 }, (_, number) => made(`suite-${number % 12}/case-${number}`, findings(number)));
  const page = await open(t, render(1, "full", runOf(scenarios)));
  const elements = await page.evaluate(() => document.querySelectorAll("*").length);
  assert.ok(elements < 20_000, `${elements} elements`);
  assert.equal(await page.locator("template").count(), 0);

  const evidence = (page) => page.locator('[id="1:suite-11/case-287"] .evidence').innerHTML();
  await page.locator(".scenario > summary", { hasText: "case-287" }).click();
  const alone = await open(t, render(1, "alone", runOf(scenarios.slice(-1))));
  assert.equal(await evidence(page), await evidence(alone));
  const { size } = statSync(join(scratch, "full.html"));
  assert.ok(size < (288 * (await evidence(alone)).length) / 3, `${size} bytes`);
});

for (const [colorScheme, background] of [["light", "rgb(246, 247, 249)"], ["dark", "rgb(14, 17, 22)"]]) {
  test(`it is accessible in ${colorScheme}`, async (t) => {
    for (const address of [report, `${changed}#1:refresh/first`, url("leak/report.html")]) {
      const page = await open(t, address, { colorScheme });
      await page.locator(".row.offending > summary, .row.faulted > summary").first().click();
      assert.equal(await page.evaluate(() => getComputedStyle(document.body).backgroundColor), background);
      await assertAccessible(page);
    }
  });
}

test("it fits a phone with everything open", async (t) => {
  for (const [address, viewport] of [[reuse, PHONE], [report, WIDE_PHONE], [changed, WIDE_PHONE]]) {
    const page = await open(t, address, { viewport });
    await expandEverything(page);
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
  await expandEverything(page);
  assert.ok((await page.locator("h1").textContent()).startsWith(HOSTILE.slice(0, 50)));
  assert.ok((await page.locator(".output pre").last().textContent()).includes(HOSTILE));
  assert.equal(await page.locator("img").count(), 0);
  assert.equal(await page.evaluate(() => window.hacked), undefined);
  await assertFitsWidth(page);
});

test("hostile text stays text when evidence is unpacked", async (t) => {
  const text = `</noscript></script><!--<script><0 ${HOSTILE}`;
  const output = [{ command: text, stream: "stderr", bytes: 1, tail: text }];
  const hostile = (number, findings) => made(`${text}${number}`, findings, { suite: text, rerun: text, typed_notes: [{ kind: "adapted", how: text }], output });
  const run = runOf([hostile(1, [finding(text)]), hostile(2, [finding("a/b", { hint: text })]), hostile(3), hostile(4)]);
  const page = await open(t, `${render(1, "packed", run)}#?q=${encodeURIComponent(text)}`, { bypassCSP: true });
  await expandEverything(page);
  assert.deepEqual(await page.locator(".output pre:visible").allTextContents(), Array(4).fill(text));
  assert.equal(await page.locator("img").count(), 0);
  assert.equal(await page.evaluate(() => window.hacked), undefined);
});
