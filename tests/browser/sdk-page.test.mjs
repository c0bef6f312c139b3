// A client on the official TypeScript SDK that runs in a page, and reaches `scenario serve` across origins.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { expectFailures, press, start } from "./live-support.mjs";
import { open } from "./support.mjs";

const entryPoints = [fileURLToPath(new URL("sdk-page/main.ts", import.meta.url))];
const [bundle] = (await build({ entryPoints, bundle: true, format: "esm", write: false })).outputFiles;

/** Serves the client on an origin of its own, and opens it. The browser may log only `failures`. */
async function openClient(t, stage, failures) {
  const html = `<!doctype html><link rel="icon" href="data:,"><script type="module" src="/main.js"></script>
    <form data-server="${stage.mcp_url}"><input name="text"><button>Log in</button><button>Call</button></form><output></output>`;
  const server = createServer((request, reply) => {
    const [type, body] = request.url === "/main.js" ? ["text/javascript", bundle.text] : ["text/html", html];
    reply.writeHead(200, { "content-type": `${type}; charset=utf-8` }).end(body);
  }).listen(0, "127.0.0.1");
  t.after(() => server.close().closeAllConnections());
  await once(server, "listening");
  const others = [stage.mcp_url, stage.issuer].map((url) => `${new URL(url).origin}/`);
  const page = await open(t, `http://127.0.0.1:${server.address().port}/`, {}, others);
  expectFailures(t, page, failures);
  return page;
}

const shown = (page) => page.locator("output:not(:empty)").textContent();

async function echo(page, text) {
  await page.getByRole("textbox").fill(text);
  await press(page, "Call");
  return shown(page);
}

test("the SDK logs in from a page, calls a tool, and refreshes", async (t) => {
  const stage = await start("--http");
  const page = await openClient(t, stage, /status of 40[015]/);
  // The SDK asks for a stream in the background. If that met the expiry, it would refresh too.
  const stream = page.waitForResponse((reply) => reply.url() === stage.mcp_url && reply.request().method() === "GET");
  await press(page, "Log in");
  assert.equal(await shown(page), "connected");
  await stream;
  assert.match(await echo(page, "one"), /^one receipt-[0-9a-f]{12}$/);
  await stage.api("POST", "/expire");
  assert.match(await echo(page, "two"), /^two receipt-[0-9a-f]{12}$/);

  const { entries } = await stage.api("GET", "/journal");
  const atIssuer = entries.filter(({ party }) => party === "as");
  assert.deepEqual(
    atIssuer.map(({ actor, endpoint, operation }) => `${actor} ${endpoint === "token" ? operation : endpoint}`),
    ["client as-metadata", "client register", "browser authorize", "client authorization_code", "client refresh_token"],
  );
  assert.deepEqual((await stage.api("GET", "/findings")).findings, []);
});

test("under --no-cors the browser keeps the page from the stage", async (t) => {
  const stage = await start("--http", "--no-cors");
  const page = await openClient(t, stage, /blocked by CORS policy|net::ERR_FAILED/);
  await press(page, "Log in");
  assert.match(await shown(page), /^failed: .*Failed to fetch/);
});
