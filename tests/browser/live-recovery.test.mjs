// The live page across resets, new stages, a stage that is suspended, and slips of the hand.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { DESKTOP, control, expectFailures, press, serve } from "./live-support.mjs";
import { open } from "./support.mjs";

const row = (page, id) => page.locator(`[id="request:${id}"]`);
const gone = (page, id) => row(page, id).waitFor({ state: "detached" });

async function reading(t, stage) {
  const page = await open(t, stage.page, { viewport: DESKTOP });
  await stage.chatter(40);
  await row(page, 30).locator("summary").click();
  return page;
}

test("a reset takes away the row that was being read, and new traffic is followed", async (t) => {
  const stage = await serve();
  const page = await reading(t, stage);
  await stage.api("POST", "/reset");
  await gone(page, 30);
  assert.ok(await page.getByLabel("Follow new requests").isChecked());
});

test("so does a new stage on the same port", async (t) => {
  const stage = await serve();
  const page = await reading(t, stage);
  expectFailures(t, page, /Failed to load resource/);
  await stage.stop();
  const next = await serve("--control-port", new URL(stage.control_url).port);
  await page.evaluate((link) => (location.href = link), next.page);
  await gone(page, 30);
  await next.chatter(1);
  await page.locator(".row[id]").first().waitFor();
});

test("a suspended stage is not shown as live", async (t) => {
  const stage = await serve();
  const page = await open(t, stage.page);
  await page.locator("#link", { hasText: "live" }).waitFor();
  stage.signal("SIGSTOP");
  await page.locator("#stopped").waitFor().finally(() => stage.signal("SIGCONT"));
  await page.locator("#link", { hasText: "live" }).waitFor();
});

test("a mistyped path or placeholder is refused", async (t) => {
  const page = await open(t, (await serve()).page);
  expectFailures(t, page, /400/);
  const slips = {
    'on.path = "/mpc"\nreply.status = 500': "nothing is served at /mpc",
    'on.endpoint = "token"\nreply = { status = 500, body = "{{presentd}}" }': "`presented`",
  };
  for (const [fault, said] of Object.entries(slips)) {
    await page.locator("#fault").fill(fault);
    await press(page, "Arm fault");
    await page.locator("#fault-error", { hasText: said }).waitFor();
  }
});

test("the clock takes lengths of time, and says which are too long", async (t) => {
  const stage = await serve();
  const page = await open(t, stage.page);
  expectFailures(t, page, /400/);
  await page.locator("#seconds").fill("8h");
  await control(page, "Sleep");
  await page.getByText("the machine slept for 8h", { exact: false }).first().waitFor();
  await page.locator("#seconds").fill("99999999999999");
  await press(page, "Advance clock");
  await page.locator("#toast", { hasText: /^seconds: give a whole number of seconds from 0 to \d+/ }).waitFor();
});

test("the key box takes the whole link, and the line for a shell works beside another stage", async (t) => {
  const [stage] = [await serve(), await serve()];
  const page = await open(t, stage.control_url);
  await page.locator("#key").fill(` ${stage.page} `);
  await press(page, "Open");
  await page.getByText("Connect a client").click();
  const line = await page.locator("#connecting pre").first().textContent();
  const script = `scenario() { "$SCENARIO" "$@"; }; ${line}; printf %s "$AUTHSTAGE_MCP_URL"`;
  assert.equal(execFileSync("sh", ["-c", script], { encoding: "utf8" }), stage.mcp_url);
});

test("a row names the error that the client got", async (t) => {
  const stage = await serve("--provider", "github");
  const page = await open(t, stage.page);
  await stage.token({ grant_type: "refresh_token", refresh_token: "none", client_id: stage.env.AUTHSTAGE_CLIENT_ID, client_secret: stage.env.AUTHSTAGE_CLIENT_SECRET });
  await page.locator(".row summary", { hasText: "bad_refresh_token" }).waitFor();
});
