// The live page and the consent page of `scenario serve`.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { HOSTILE, PHONE, assertAccessible, assertFitsWidth, expandAll, open, scenario, scratch } from "./support.mjs";

const stages = [];
after(() => stages.forEach((child) => child.kill()));

const press = (page, name) => page.getByRole("button", { name, exact: true }).click();

async function control(page, name) {
  const answered = page.waitForResponse((reply) => reply.request().method() !== "GET");
  await press(page, name);
  assert.equal((await answered).status(), 200);
}

/** With SCREENSHOTS set to a folder, keeps a picture of the page there. */
async function picture(page, name) {
  if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`), fullPage: true });
}

/** Serves a stage, with a small client that is worked by hand. */
async function serve(...options) {
  const child = spawn(process.env.SCENARIO, ["serve", "--json", "--http", ...options], { stdio: ["ignore", "pipe", "inherit"] });
  stages.push(child);
  const ready = JSON.parse((await once(createInterface(child.stdout), "line"))[0]);
  const metadata = await (await fetch(`${ready.issuer}/.well-known/oauth-authorization-server`)).json();
  const client = { resource: ready.mcp_url };
  const stage = {
    ...ready,
    page: `${ready.control_url}/#key=${ready.control_key}`,
    async authorizationUrl(name, scope, redirect_uri = "http://127.0.0.1/callback") {
      const body = JSON.stringify({ client_name: name, redirect_uris: [redirect_uri], token_endpoint_auth_method: "none" });
      const reply = await fetch(metadata.registration_endpoint, { method: "POST", headers: { "content-type": "application/json" }, body });
      Object.assign(client, { client_id: (await reply.json()).client_id, redirect_uri });
      // The example of RFC 7636, appendix B.
      const pkce = { code_challenge: "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM", code_challenge_method: "S256" };
      return `${metadata.authorization_endpoint}?${new URLSearchParams({ ...client, ...pkce, response_type: "code", state: "mine", scope })}`;
    },
    token: (fields) => fetch(metadata.token_endpoint, { method: "POST", body: new URLSearchParams({ ...client, ...fields }) }),
    async login(name, scope) {
      const reply = await fetch(await stage.authorizationUrl(name, scope), { redirect: "manual" });
      return stage.redeem(new URL(reply.headers.get("location")).searchParams.get("code"));
    },
    async redeem(code) {
      const code_verifier = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
      return (await stage.token({ grant_type: "authorization_code", code, code_verifier })).json();
    },
    refresh: ({ refresh_token }) => stage.token({ grant_type: "refresh_token", refresh_token }),
  };
  return stage;
}

/** A client's callback, and the query of the first request that it gets. */
async function callback(t) {
  const server = createServer((_, reply) => reply.end("done")).listen(0, "127.0.0.1");
  t.after(() => server.close().closeAllConnections());
  await once(server, "listening");
  const origin = `http://127.0.0.1:${server.address().port}`;
  return { origin, query: once(server, "request").then(([request]) => new URL(request.url, origin).searchParams) };
}

test("the live page follows a refresh bug, and its controls work", async (t) => {
  const stage = await serve();
  const page = await open(t, stage.page, { viewport: { width: 1360, height: 900 }, permissions: ["clipboard-read", "clipboard-write"] });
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
  await page.locator(".finding a").click();
  await page.locator(".row.offending[open]").waitFor();
  assert.ok(!(await page.content()).includes(tokens.refresh_token));
  await assertAccessible(page);

  await press(page, "Save as scenario");
  const download = page.waitForEvent("download");
  await page.getByRole("link", { name: "Download saved.toml" }).click();
  await (await download).saveAs(join(scratch, "saved.toml"));
  await picture(page, "live-saved");
  assert.match(scenario(0, "run", "saved.toml"), /1 passed/);
  await press(page, "Close");

  await control(page, "Clear fault 1");
  await page.getByText("None is armed").waitFor();
  for (const name of ["Revoke grants", "Forget client", "Expire client secret", "End session", "Move to second AS", "Clear all", "Reset"]) {
    await control(page, name);
  }
  await page.getByText("No login yet").waitFor();
  assert.equal(await page.locator(".finding").count(), 0);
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

test("without the key, the live page shows nothing of the stage", async (t) => {
  const stage = await serve();
  const page = await open(t, `${stage.control_url}/`);
  await page.getByText("needs the key").waitFor();
  assert.ok(!(await page.content()).includes(stage.mcp_url));
  await page.getByLabel("paste its control key").fill(stage.control_key);
  await press(page, "Open");
  await page.getByText(stage.mcp_url, { exact: true }).waitFor();
});

for (const [button, state, error] of [
  ["Approve", "mine", null],
  ["Deny", "mine", "access_denied"],
  ["Approve with a wrong state", "not-the-state-that-was-sent", null],
]) {
  test(`the consent page: ${button}`, async (t) => {
    const [stage, client] = [await serve("--consent", "manual"), await callback(t)];
    const url = await stage.authorizationUrl("Acme Desktop", "files:read files:write", `${client.origin}/callback`);
    const page = await open(t, url, { viewport: { width: 900, height: 640 } }, [`${client.origin}/`]);
    await page.getByRole("heading", { name: "Acme Desktop asks for access" }).waitFor();
    await picture(page, "consent");
    await assertAccessible(page);
    await press(page, button);
    const query = await client.query;
    assert.deepEqual([query.get("state"), query.get("error"), query.has("code")], [state, error, !error]);
    if (!error) await stage.redeem(query.get("code"));
    const headers = { authorization: `Bearer ${stage.control_key}` };
    const { findings } = await (await fetch(`${stage.control_url}/findings`, { headers })).json();
    assert.deepEqual(findings.map(({ rule }) => rule), state === "mine" ? [] : ["consent/state-ignored"]);
  });
}

test("a client's text stays text on the consent page", async (t) => {
  const stage = await serve("--consent", "manual");
  const url = await stage.authorizationUrl(HOSTILE, `<b>read</b> ${"w".repeat(300)}`);
  const page = await open(t, url, { viewport: PHONE, colorScheme: "dark" });
  assert.equal(await page.locator("h1 bdi").textContent(), HOSTILE);
  assert.equal(await page.locator(".scopes code").first().textContent(), "<b>read</b>");
  assert.equal(await page.locator("img, script").count(), 0);
  await picture(page, "consent-phone");
  await assertFitsWidth(page);
});
