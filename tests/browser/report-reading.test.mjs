// What the HTML report shows of a run, and that it holds still while it is read.
import assert from "node:assert/strict";
import { test } from "node:test";
import { picture } from "./live-support.mjs";
import { assertInSight, finding, made, mixed, render, runOf, shown, url } from "./report-support.mjs";
import { assertAccessible, open, scenario } from "./support.mjs";

const many = Array.from({ length: 200 }, (_, number) => made(`${number % 2 ? "odd" : "even"}/case-${number}`));
const long = render(0, "long", runOf(many));
const search = (page) => page.getByRole("searchbox");

test("filtering while scrolled down shows the first match", async (t) => {
  const page = await open(t, long);
  await page.getByText("odd/case-199", { exact: true }).scrollIntoViewIfNeeded();
  await search(page).fill("odd/");
  await assertInSight(page.getByText("odd/case-1", { exact: true }));
});

test("focus in the bar leaves the page where it is", async (t) => {
  const page = await open(t, long);
  await page.evaluate(() => scrollTo(0, 3000));
  for (const key of ["/", "Tab", "Shift+Tab"]) {
    await page.keyboard.press(key);
    assert.equal(await page.evaluate(() => scrollY), 3000);
  }
});

test("a link to a filter shows it, and one to a missing scenario says so", async (t) => {
  const page = await open(t, `${render(1, "mixed", mixed())}#?q=noisy`, { viewport: { width: 1000, height: 400 } });
  await assertInSight(search(page));
  await page.evaluate(() => (location.hash = "refresh/<b>gone"));
  await page.getByText("This report has nothing called refresh/<b>gone.").waitFor();
  await assertInSight(page.getByRole("alert"));
  await search(page).fill("warning[retry/loop]:");
  assert.deepEqual(await shown(page), ["retry/noisy"]);
});

test("the overview has connections, flakiness and a stale baseline", async (t) => {
  const note = { kind: "other", text: "the client tried connections beyond loopback: 192.0.2.1:443" };
  const scenarios = [made("a/racy", [finding("retry/loop")], { repeats: { runs: 20, failed: 3 }, typed_notes: [note] })];
  const page = await open(t, render(1, "overview", runOf(scenarios, { stale_baseline: ["leak/file no longer fails"] })));
  assert.match(await page.locator(".gaps").innerText(), /failed 3 of 20 runs.*beyond loopback/s);
  assert.match(await page.locator("header.run").innerText(), /leak\/file no longer fails/);
});

test("a comparison does not count a skip as a difference", async (t) => {
  const skipped = { name: "a/one", suite: "a", verdict: "skip" };
  const page = await open(t, render(0, "skips", runOf([made("a/one")]), runOf([skipped, made("a/two")])));
  await page.getByText("The verdicts differ in 0 of 2 scenarios").waitFor();
});

test("a leak in a log file has an excerpt, and a link to where the secret came from", async (t) => {
  scenario(1, "run", "expired-token-refresh", "--client", "reference:token-in-log", "--html", "log.html");
  const page = await open(t, url("log.html"));
  const card = page.locator(".scenario .finding", { hasText: "leak/file" }).first();
  assert.match(await card.locator(".excerpt mark").first().innerText(), /access-token#\d/);
  await card.getByRole("link").click();
  await page.locator(".row[open]", { hasText: "/token" }).waitFor();
});

test("a logout that revoked nothing does not hold its point", async (t) => {
  scenario(0, "run", "storage/revoke-on-logout", "--client", "reference:no-revocation", "--html", "kept.html");
  assert.equal(await (await open(t, url("kept.html"))).locator(".point").innerText(), "point broke");
});

test("a race shows each request's process, with the client's lines among them", async (t) => {
  scenario(1, "run", "refresh/two-processes", "--client", "reference:no-file-lock", "--html", "race.html");
  const page = await open(t, url("race.html"), { viewport: { width: 1360, height: 900 } });
  const senders = await page.locator(".row:visible", { hasText: "refresh_token" }).locator("summary .process").allTextContents();
  assert.ok(new Set(senders).size >= 2, `${senders}`);
  assert.match(await page.locator(".printed:visible").last().innerText(), /call#\d/);
  await assertAccessible(page);
  await picture(page, "race");
});
