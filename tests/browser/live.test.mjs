// The live page of `scenario serve`: what it shows, and its controls.
import assert from "node:assert/strict";
import { get } from "node:https";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { DESKTOP, PHONE, control, expectFailures, picture, press, serve, start } from "./live-support.mjs";
import { HOSTILE, assertAccessible, assertFitsWidth, expandAll, open, scenario, scratch } from "./support.mjs";

test("the live page follows a refresh bug, and its controls work", async (t) => {
  const stage = await serve();
  const page = await open(t, stage.page, { viewport: DESKTOP, permissions: ["clipboard-read", "clipboard-write"] });
  await page.locator(".diagram").waitFor();
  assert.equal(page.url(), `${stage.control_url}/`);
  const tokens = await stage.login("Acme Desktop", "files:read files:write");
  const standing = (label, value) => page.locator(`.token[data-standing="${value}"]`, { hasText: label }).waitFor();
  await standing("access-token#1", "valid");
  await control(page, "Expire tokens");
  await standing("access-token#1", "expired");

  await control(page, "Arm fault");
  assert.equal((await stage.refresh(tokens)).status, 503);
  await page.getByText("fired 1×").waitFor();
  await page.locator(".row.faulted summary").click();
  assert.equal((await stage.refresh(tokens)).status, 200);
  await standing("access-token#2", "valid");
  assert.ok(await page.locator(".row.faulted").evaluate((row) => row.open), "an open row stays open");
  await page.locator(".row.faulted summary").click();
  await control(page, "Advance clock");
  await standing("access-token#2", "expired");

  await stage.refresh(tokens);
  await page.locator(".finding", { hasText: "refresh/reused-token" }).waitFor();
  await standing("refresh-token#1", "reused");
  await picture(page, "live");
  await page.locator(".finding", { hasText: "refresh/reused-token" }).locator("a").click();
  await page.locator(".row.offending[open]").waitFor();
  assert.ok(!(await page.content()).includes(tokens.refresh_token));
  await assertAccessible(page);

  await press(page, "Save as scenario");
  const download = page.waitForEvent("download");
  await page.getByRole("link", { name: "Download saved.toml" }).click();
  await (await download).saveAs(join(scratch, "saved.toml"));
  await picture(page, "live-saved");
  assert.match(scenario(0, "run", "saved.toml", "--client", "reference"), /1 passed/);
  await press(page, "Close");

  await control(page, "Clear fault 1");
  await page.getByText("None is armed").waitFor();
  for (const name of ["Revoke grants", "Forget client", "Expire client secret", "End session", "Move to second AS", "Clear all", "Reset"]) {
    await control(page, name);
  }
  await page.getByText("No login yet").waitFor();
  assert.equal(await page.locator(".finding").count(), 0);
  assert.doesNotMatch(await page.locator("#facts").textContent(), /Clock|second AS/);
  await control(page, "Mint a token");
  await page.getByText("on the clipboard").waitFor();
  await standing("access-token#3", "valid");
  const minted = await page.evaluate(() => navigator.clipboard.readText());
  assert.ok(minted.length >= 40 && !(await page.content()).includes(minted));
});

test("a client's text stays text on the live page, on a phone in the dark", async (t) => {
  const stage = await serve();
  await stage.login(HOSTILE, "<b>read</b>");
  await stage.token({ grant_type: HOSTILE });
  const page = await open(t, stage.page, { viewport: PHONE, colorScheme: "dark" });
  await page.locator(".grant").getByText(HOSTILE).waitFor();
  await page.locator(".grant").getByText("<b>read</b>").waitFor();
  await picture(page, "live-phone");
  await expandAll(page);
  assert.equal(await page.locator("main img, main script").count(), 0);
  assert.equal(await page.evaluate(() => window.hacked), undefined);
  await assertFitsWidth(page);
  await assertAccessible(page);
});

test("without the right key, the live page shows nothing of the stage", async (t) => {
  const stage = await serve();
  const page = await open(t, `${stage.control_url}/`);
  await page.getByText("needs the key").waitFor();
  assert.ok(!(await page.content()).includes(stage.mcp_url));
  assert.equal(await page.locator("#key-error").textContent(), "");
  expectFailures(t, page, /401/);
  await page.getByLabel("paste it here").fill("not the kéy");
  await page.keyboard.press("Enter");
  await page.getByText("not this stage's key").waitFor();
  await page.getByText("wrong key").waitFor();
  await picture(page, "live-wrong-key");
  await page.getByLabel("paste it here").fill(stage.control_key);
  await press(page, "Open");
  await page.getByText(stage.mcp_url, { exact: true }).waitFor();
});

test("the page says how to connect, and again beside a failed handshake", async (t) => {
  const secret = "a-long-client-secret";
  const stage = await start("--client-id", HOSTILE, "--client-secret", secret);
  const page = await open(t, stage.page, { viewport: PHONE });
  await page.locator("#facts").getByText(HOSTILE).waitFor();
  await page.locator("#facts").getByText("$AUTHSTAGE_CLIENT_SECRET").waitFor();
  await page.getByText("Connect a client").press("Enter");
  await page.locator("#connecting").getByText(stage.ca_file).waitFor();
  await picture(page, "live-connect");
  await page.getByText("Connect a client").press("Enter");

  await once(get(stage.mcp_url), "error");
  const advice = page.locator("#handshake .notice");
  const [, roots] = (await advice.locator("pre").textContent()).match(/NODE_EXTRA_CA_CERTS=(.*)/);
  await picture(page, "live-handshake");
  assert.ok(!(await page.content()).includes(secret));
  await assertFitsWidth(page);
  await assertAccessible(page);
  (await once(get(stage.mcp_url, { ca: readFileSync(roots) }), "response"))[0].resume();
  await advice.waitFor({ state: "detached" });
});

test("a fault is armed by keyboard, a few keys in, and a mistake is explained under the box", async (t) => {
  const stage = await serve();
  await stage.chatter(210);
  const page = await open(t, stage.page, { viewport: PHONE });
  expectFailures(t, page, /400/);
  await page.locator(".diagram").waitFor();
  const focus = () => page.evaluate(() => document.activeElement.id);
  let presses = 0;
  while ((await focus()) !== "fault" && presses++ < 25) await page.keyboard.press("Tab");
  assert.equal(await focus(), "fault");
  await page.getByRole("link", { name: "Faults" }).press("Enter");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Tab");
  const submit = async (text) => {
    assert.equal(await focus(), "fault");
    await page.keyboard.press("Control+A");
    await page.keyboard.insertText(text);
    await page.keyboard.press("Tab");
    await page.keyboard.press("Enter");
  };
  const problem = page.locator("#fault + #fault-error");
  await submit('on = { rpc = "<b>" }\nreply = 401');
  await problem.getByText("line 2: invalid type: integer `401`, expected a table such as").waitFor();
  await submit('on = { rpc = "tool/call" }\nreply = { status = 401 }');
  await problem.getByText("did you mean `tools/call`?").waitFor();
  await picture(page, "live-bad-fault");
  await assertFitsWidth(page);
  await submit('[[step.fault]]\non = { rpc = "tools/call" }\nreply = { status = 401 }');
  await page.getByText("not yet fired").waitFor();
  assert.equal(await problem.textContent(), "");
});

test("a double click works a control once", async (t) => {
  const stage = await serve();
  const page = await open(t, stage.page);
  for (const [name, result] of [["Arm fault", "not yet fired"], ["Advance clock", "+3600 s"]]) {
    await control(page, name);
    await page.getByText(result).waitFor();
    // The second half of a double click, after the first has been answered.
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
  }
  await control(page, "End session");
  assert.equal((await stage.api("GET", "/faults")).faults.length, 1);
  assert.equal((await stage.api("GET", "/status")).clock_advanced_seconds, 3600);
});

test("a stopped stage says so, and its controls are off", async (t) => {
  const stage = await serve();
  const page = await open(t, stage.page, { viewport: DESKTOP });
  expectFailures(t, page, /net::ERR_/);
  await page.locator(".diagram").waitFor();
  await stage.stop();
  await page.locator("#stopped").waitFor();
  assert.equal(await page.locator("#stage button:enabled").count(), 0);
  await picture(page, "live-stopped");
  await assertAccessible(page);
});

test("after a move, the page shows the second issuer and whose tokens still count", async (t) => {
  const stage = await serve();
  await stage.login("Acme Desktop", "read");
  const page = await open(t, stage.page, { viewport: DESKTOP });
  const standing = (label, value) => page.locator(`.token[data-standing="${value}"]`, { hasText: label }).waitFor();
  await control(page, "Move to second AS");
  await standing("access-token#1", "not trusted");
  const { issuer } = await stage.api("GET", "/status");
  assert.notEqual(issuer, stage.issuer);
  await page.locator("#facts").getByText(issuer).waitFor();
  await stage.api("POST", "/mint");
  await standing("access-token#2", "valid");
  await picture(page, "live-moved");
  await control(page, "Advance clock");
  await standing("access-token#2", "expired");
});
