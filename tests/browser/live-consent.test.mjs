// The consent page of `scenario serve --consent manual`, and how the live page shows its use.
import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { DESKTOP, PHONE, control, picture, press, serve } from "./live-support.mjs";
import { HOSTILE, assertAccessible, assertFitsWidth, open } from "./support.mjs";

/** A client's callback, and the query of the first request that it gets. */
async function callback(t) {
  // Without an icon the browser asks for one, maybe once this server has closed, and logs an error.
  const html = '<!doctype html><link rel="icon" href="data:,">done';
  const server = createServer((_, reply) => reply.setHeader("content-type", "text/html").end(html)).listen(0, "127.0.0.1");
  t.after(() => server.close().closeAllConnections());
  await once(server, "listening");
  const origin = `http://127.0.0.1:${server.address().port}`;
  return { origin, query: once(server, "request").then(([request]) => new URL(request.url, origin).searchParams) };
}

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
    const { findings } = await stage.api("GET", "/findings");
    // The scopes are there for the page to show, and this stage offers none.
    if (state === "mine") assert.deepEqual(findings.map(({ rule }) => rule), ["scopes/invented"]);
    else assert.ok(findings.some(({ rule }) => rule === "consent/state-ignored"));
  });
}

test("a client's text stays text on the consent page", async (t) => {
  const stage = await serve("--consent", "manual");
  const url = await stage.authorizationUrl(HOSTILE, `<b>read</b> ${"w".repeat(300)}`);
  const page = await open(t, url, { viewport: PHONE, colorScheme: "dark" });
  assert.equal(await page.locator("h1 bdi").textContent(), HOSTILE);
  assert.equal(await page.locator(".scopes code").first().textContent(), "<b>read</b>");
  assert.equal(await page.locator("main img, main script").count(), 0);
  await picture(page, "consent-phone");
  await assertFitsWidth(page);
});

test("a double click on Approve answers once", async (t) => {
  const [stage, client] = [await serve("--consent", "manual"), await callback(t)];
  const page = await open(t, await stage.authorizationUrl("Acme Desktop", "read", `${client.origin}/callback`), {}, [`${client.origin}/`]);
  // The page must still be there for the second click, so the answer is held until that is over.
  await stage.api("POST", "/faults", 'on = { endpoint = "authorize", method = "POST" }\nhold.at = "after"');
  const seen = new EventEmitter();
  const second = once(seen, "second");
  await page.exposeFunction("clicked", (isIgnored) => seen.emit("second", isIgnored));
  await page.evaluate(() => {
    const approve = document.querySelector("[value=approve]");
    addEventListener("submit", (event) => window.isSecond && window.clicked(event.defaultPrevented));
    navigation.addEventListener("navigate", () => setTimeout(() => (window.isSecond = true) && approve.click()), { once: true });
    approve.click();
  });
  assert.deepEqual(await second, [true]);
  await stage.api("DELETE", "/faults");
  assert.ok((await client.query).has("code"));
  await page.getByText("done").waitFor();
});

test("the live page shows a wrong-state consent as the browser's, and its code to the end", async (t) => {
  const [stage, client] = [await serve("--consent", "manual"), await callback(t)];
  const url = await stage.authorizationUrl("Acme Desktop", "read", `${client.origin}/callback`);
  await press(await open(t, url, {}, [`${client.origin}/`]), "Approve with a wrong state");
  await client.query;
  const page = await open(t, stage.page, { viewport: DESKTOP });
  const sender = (path) => page.locator(".row summary", { hasText: path }).locator(".spoken").first().textContent();
  assert.match(await sender("/register"), /^client to AS/);
  assert.match(await sender("/authorize"), /^browser to AS/);
  assert.match(await sender("/consent wrong-state"), /^browser to AS/);
  await page.locator(".row.faulted summary").getByText("with a wrong state").waitFor();
  await page.locator(".grant", { hasText: "Acme Desktop" }).getByText("must not redeem").waitFor();
  await page.locator('.token[data-standing="not redeemed"]').waitFor();
  await picture(page, "live-wrong-state");
  await control(page, "Advance clock");
  await page.locator('.token[data-standing="expired"]').waitFor();
});
