// What the tests of `scenario serve` share: a stage, a client, and ways to work the page.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";

export const DESKTOP = { width: 1360, height: 900 };
export const PHONE = { width: 390, height: 844 };

const stages = [];
after(() => stages.forEach((child) => child.kill()));

export const press = (page, name) => page.getByRole("button", { name, exact: true }).click();

export async function control(page, name) {
  const answered = page.waitForResponse((reply) => reply.request().method() !== "GET");
  await press(page, name);
  assert.equal((await answered).status(), 200);
}

/** With SCREENSHOTS set to a folder, keeps a picture of the page there. */
export async function picture(page, name) {
  if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`), fullPage: true });
}

/** Lets a page meet these failures of its own requests, which the browser logs as errors. */
export function expectFailures(t, page, pattern) {
  const others = [];
  page.removeAllListeners("console");
  page.on("console", (message) => message.type() === "error" && !pattern.test(message.text()) && others.push(message.text()));
  t.after(() => assert.deepEqual(others, []));
}

/** Serves a stage. */
export async function start(...options) {
  const child = spawn(process.env.SCENARIO, ["serve", "--json", ...options], { stdio: ["ignore", "pipe", "inherit"] });
  stages.push(child);
  const ready = JSON.parse((await once(createInterface(child.stdout), "line"))[0]);
  const headers = { authorization: `Bearer ${ready.control_key}` };
  return {
    ...ready,
    page: `${ready.control_url}/#key=${ready.control_key}`,
    api: async (method, path, body) => (await fetch(ready.control_url + path, { method, headers, body })).json(),
    signal: (name) => child.kill(name),
    stop: () => child.kill() && once(child, "exit"),
  };
}

/** Serves a stage over plain HTTP, with a small client that is worked by hand. */
export async function serve(...options) {
  const ready = await start("--http", ...options);
  const metadata = await (await fetch(new URL(`/.well-known/oauth-authorization-server${new URL(ready.issuer).pathname.replace(/\/$/, "")}`, ready.issuer))).json();
  const client = { resource: ready.mcp_url };
  const stage = {
    ...ready,
    /** Sends this many requests that break no rule. */
    async chatter(count) {
      for (let sent = 0; sent < count; sent++) await (await fetch(metadata.jwks_uri)).text();
    },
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
