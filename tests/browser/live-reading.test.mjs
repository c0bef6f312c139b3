// Reading the live page while a client is busy.
import assert from "node:assert/strict";
import { test } from "node:test";
import { DESKTOP, PHONE, picture, serve } from "./live-support.mjs";
import { assertAccessible, assertFitsWidth, open } from "./support.mjs";

const row = (page, id) => page.locator(`[id="request:${id}"]`);

/** Sends more requests, in batches that the page keeps up with, and waits until it shows the last. */
async function more(stage, page, count) {
  for (let left = count; left > 0; left -= 50) {
    await stage.chatter(Math.min(left, 50));
    await row(page, (await stage.api("GET", "/status")).requests).waitFor({ state: "attached" });
  }
}

for (const [name, viewport] of Object.entries({ desktop: DESKTOP, phone: PHONE })) {
  test(`the row being read keeps its place, selection and focus, on a ${name}`, async (t) => {
    const stage = await serve();
    const tokens = await stage.login("Acme Desktop", "read");
    const page = await open(t, stage.page, { viewport });
    await more(stage, page, 190);
    const read = row(page, 150);
    await read.locator("summary").press("Enter");
    await read.locator("h4").first().selectText();
    const state = async () => ({
      top: (await read.boundingBox()).y,
      ...(await read.evaluate((it) => ({ open: it.open, focused: it.contains(document.activeElement), selected: `${getSelection()}` }))),
    });
    const before = await state();
    assert.match(before.selected, /jwks/);

    // A finding comes in above, and the server drops this row with those around it.
    await stage.refresh(tokens);
    await stage.refresh(tokens);
    await more(stage, page, 150);
    await page.locator(".finding").first().waitFor();
    assert.equal(await row(page, 100).count(), 0);
    const after = await state();
    assert.ok(Math.abs(after.top - before.top) <= 2, `from ${before.top} to ${after.top}`);
    assert.deepEqual({ ...after, top: 0 }, { ...before, top: 0 });
    const ids = await page.locator(".row[id]").evaluateAll((all) => all.map(({ id }) => Number(id.split(":")[1])));
    assert.deepEqual(ids, [...ids].sort((a, b) => a - b));

    await page.getByLabel("Follow new requests").press("Space");
    await more(stage, page, 1);
    assert.ok(await page.locator("#traffic").evaluate((it) => it.scrollTop + it.clientHeight >= it.scrollHeight - 2));
  });
}

test("a click lands though traffic arrives between the press and the release", async (t) => {
  const stage = await serve();
  const page = await open(t, stage.page, { viewport: DESKTOP });
  await more(stage, page, 30);
  await row(page, 30).locator("summary").hover();
  await page.mouse.down();
  await stage.chatter(5);
  await page.waitForResponse(async (reply) => (await reply.text()).includes("request:36"));
  await page.waitForResponse(/view/);
  await page.mouse.up();
  await row(page, 36).waitFor({ state: "attached" });
  assert.ok(await row(page, 30).evaluate((it) => it.open));
});

test("findings are counted and whole, and their requests outlast any traffic", async (t) => {
  const stage = await serve();
  const page = await open(t, stage.page, { viewport: DESKTOP });
  await more(stage, page, 90);
  for (let login = 0; login < 3; login++) {
    const tokens = await stage.login("Acme Desktop", "read");
    await stage.refresh(tokens);
    await stage.refresh(tokens);
    await (await fetch(`${stage.mcp_url}?access_token=${tokens.access_token}`)).text();
  }
  await more(stage, page, 200);
  const { findings } = await stage.api("GET", "/findings");
  const errors = findings.filter(({ level }) => level === "error").length;
  assert.ok(errors >= 4);
  await page.getByRole("link", { name: `Findings: ${errors} errors` }).waitFor();
  assert.equal(await page.locator(".finding").count(), findings.length);
  assert.ok(await page.locator("#findings").evaluate((it) => it.scrollHeight <= it.clientHeight));
  for (const { request } of findings) assert.equal(await row(page, request).count(), 1);
  await page.locator(".finding a").first().press("Enter");
  await page.locator(".row.offending[open] summary:focus").waitFor();
  const [summary, box] = [await page.locator("summary:focus").boundingBox(), await page.locator("#traffic").boundingBox()];
  assert.ok(summary.y >= box.y && summary.y + summary.height <= box.y + box.height, "the request is in sight");
  await picture(page, "live-findings");
  await page.setViewportSize(PHONE);
  await picture(page, "live-findings-phone");
  await assertFitsWidth(page);
  await assertAccessible(page);
});

test("the page says when logins are left off", async (t) => {
  const stage = await serve();
  const page = await open(t, stage.page);
  for (let login = 0; login < 20; login++) await stage.api("POST", "/mint");
  await page.locator(".grant", { hasText: "access-token#20" }).waitFor();
  const leftOff = 2 * (20 - (await page.locator(".grant").count()));
  await page.getByText(`left off: ${leftOff} tokens`).waitFor();
});
