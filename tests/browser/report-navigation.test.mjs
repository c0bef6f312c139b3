// Finding one's way in the HTML report: filters, links, the keyboard and the comparison.
import assert from "node:assert/strict";
import { test } from "node:test";
import { WIDE_PHONE, assertInSight, finding, made, mixed, render, runOf, shown } from "./report-support.mjs";
import { assertAccessible, assertFitsWidth, open } from "./support.mjs";

const report = render(1, "mixed", mixed());
const verdicts = (client, middle) => runOf([made("a/same"), made("a/a-scenario-with-a-rather-long-name", middle), made("b/last")], { client });
const clients = ["alpha", "beta", "gamma", "delta", "epsilon", "zeta"].map((name, position) => verdicts(name, position ? [] : [finding("retry/loop")]));
const compared = render(1, "compared", ...clients);

const search = (page) => page.getByRole("searchbox");
const hash = (page) => page.evaluate(() => location.hash);
const count = (page) => page.locator("#count").textContent();
const toggle = (page, name) => page.locator(".scenario > summary", { hasText: name }).click();
const opened = (page, id) => page.locator(`[id="${id}"][open]`).waitFor();

test("the text filter reads findings, baseline reasons and notes, and counts", async (t) => {
  const page = await open(t, report);
  assert.equal(await count(page), "6 scenarios");
  const cases = { "Eleven resends": "retry/noisy", upstream: "storage/readable", "is slow": "retry/late-401", "second lock": "refresh/second" };
  for (const [text, name] of Object.entries(cases)) {
    await search(page).fill(text);
    assert.deepEqual([await shown(page), await count(page)], [[name], "1 of 6 scenarios"]);
  }
  await page.getByRole("checkbox", { name: "fail" }).uncheck();
  assert.deepEqual([await shown(page), await count(page)], [[], "No scenario matches"]);
});

test("a suite can be chosen, failures included", async (t) => {
  const page = await open(t, report);
  await page.getByLabel("Suite", { exact: true }).selectOption("refresh");
  assert.deepEqual(await shown(page), ["refresh/first", "refresh/second"]);
});

test("filters are in the address, and hold after a reload and after Back", async (t) => {
  const page = await open(t, report);
  await search(page).fill("a summary");
  await page.getByLabel("Suite", { exact: true }).selectOption("retry");
  await page.getByRole("checkbox", { name: "pass" }).uncheck();
  assert.equal(await hash(page), "#?q=a+summary&suite=retry&hide=pass");
  await page.reload();
  assert.deepEqual(await shown(page), ["retry/noisy"]);

  await page.goto("about:blank");
  await page.goBack();
  assert.deepEqual(await shown(page), ["retry/noisy"]);

  await page.getByRole("link", { name: "retry/noisy: warn" }).click();
  await opened(page, "1:retry/noisy");
  assert.deepEqual(await shown(page), ["retry/noisy"], "a link to what is shown keeps the filters");
  await page.getByRole("link", { name: "storage/logout: skip" }).click();
  await opened(page, "1:storage/logout");
  assert.equal(await count(page), "6 scenarios", "a link to what is hidden undoes them");
  await page.goBack();
  await page.getByText("1 of 6 scenarios").waitFor();
  assert.equal(await search(page).inputValue(), "a summary");
});

test("the address names what was last opened, and not what was closed", async (t) => {
  const page = await open(t, `${report}#1:refresh/second`);
  await toggle(page, "retry/late-401");
  assert.equal(await hash(page), "#1:retry/late-401");
  const row = page.locator('[id="1:retry/late-401:2"] > summary');
  await row.click();
  assert.equal(await hash(page), "#1:retry/late-401:2");
  await row.click();
  assert.equal(await hash(page), "#1:retry/late-401");
  await toggle(page, "retry/late-401");
  assert.equal(await hash(page), "");
});

test("a link opens its place however it is spelled", async (t) => {
  const names = ["retry/late-401", "Mine/größe 100%?"];
  const address = render(0, "spelled", runOf(names.map((name) => made(name))));
  const [plain, odd] = ["1:retry/late-401", "1:_4dine/gr_c3_b6_c3_9fe_20100_25_3f"];
  const links = [
    ["1:retry/late-401", plain],
    ["retry/late-401", plain],
    ["1%3Aretry%2Flate-401", plain],
    ["retry%2Flate-401%3A2", `${plain}:2`],
    ["1:retry/late-401:2", `${plain}:2`],
    ["retry/late-401:9999", plain],
    [odd, odd],
    [encodeURIComponent(names[1]), odd],
  ];
  const page = await open(t, `${address}#%E0?suite=none`);
  assert.equal(await count(page), "2 scenarios");
  for (const [link, id] of links) {
    await page.goto("about:blank");
    await page.goto(`${address}#${link}`);
    await opened(page, id);
    await assertInSight(page.locator(`[id="${id}"] > summary`));
  }
});

test("the keyboard alone filters, opens a scenario, and reaches its link and its command", async (t) => {
  const page = await open(t, report, { permissions: ["clipboard-read", "clipboard-write"] });
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await page.keyboard.type("/late-401");
  await press("Tab", ...Array(await page.getByRole("checkbox").count()).fill("Tab"), "Tab", "Enter");
  await page.locator(".scenario[open]:visible .diagram").waitFor();
  await press("Tab");
  assert.equal(await page.locator(":focus").getAttribute("href"), "#1:retry/late-401");
  await press("Tab", "Enter");
  await page.getByRole("button", { name: "Copied" }).waitFor();
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), mixed().scenarios[2].rerun);
});

test("the command is copied where the page is given no clipboard", async (t) => {
  const page = await open(t, report);
  await page.evaluate(() => delete Navigator.prototype.clipboard);
  await page.getByRole("button", { name: "Copy command" }).click();
  await page.getByRole("button", { name: "Copied" }).waitFor();
  await search(page).press("ControlOrMeta+v");
  assert.equal(await search(page).inputValue(), mixed().scenarios[0].rerun);
});

test("the comparison counts, marks and filters its rows, and a verdict leads to its evidence", async (t) => {
  const page = await open(t, compared);
  const rows = () => page.locator(".comparison tbody th:visible").allTextContents();
  assert.ok(await page.getByText("The verdicts differ in 1 of 3 scenarios").isVisible());
  await page.getByLabel("only those that differ").check();
  assert.deepEqual([await rows(), await count(page)], [["a/a-scenario-with-a-rather-long-name differs"], "1 of 3 scenarios"]);
  await page.getByLabel("only those that differ").uncheck();
  await search(page).fill("b/last");
  assert.deepEqual(await rows(), ["b/last"]);
  await page.getByRole("row", { name: "b/last" }).getByRole("link").nth(1).click();
  await page.locator('[id="2:b/last"] .diagram').waitFor();
  await search(page).fill("");
  await assertAccessible(page);
});

test("on a phone, a name stays beside each of its verdicts", async (t) => {
  const page = await open(t, compared, { viewport: WIDE_PHONE });
  const row = page.locator("tr.differs");
  for (const verdict of [row.getByRole("link").first(), row.getByRole("link").last()]) {
    await verdict.scrollIntoViewIfNeeded();
    await assertInSight(verdict);
    await assertInSight(row.locator("th"));
  }
  await assertFitsWidth(page);
});
