// A native client with no SDK, which is correct in unusual ways. STYLE lists those, and any bugs.
// `bridge URL` relays JSON-RPC on stdio, `once URL` logs in and calls a tool, and `list URL` gets
// a token for itself and lists the tools.
import { execFile } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

const [mode, mcp] = process.argv.slice(2);
const has = (style) => (process.env.STYLE ?? "").split("+").includes(style);
const random = () => randomBytes(32).toString("base64url");
const hello = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "native", version: "1" } };
const marker = `${process.env.HOME}/has-logged-in`;
const mayLogIn = () => !(has("logs-in-once") && existsSync(marker));
let token, session, login;

const get = async (url) => (await fetch(url)).json();
const post = (url, body, headers = {}) =>
  fetch(url, {
    method: "POST",
    body: JSON.stringify(body),
    headers: { "content-type": "application/json", accept: "application/json, text/event-stream", ...headers },
  });

async function discover() {
  const { authorization_servers } = await get(new URL("/.well-known/oauth-protected-resource/mcp", mcp));
  return get(`${authorization_servers[0]}/.well-known/oauth-authorization-server`);
}

async function askForToken(server, form, headers) {
  const body = new URLSearchParams({ ...form, resource: mcp });
  token = (await (await fetch(server.token_endpoint, { method: "POST", body, headers })).json()).access_token;
  writeFileSync(marker, "");
}

async function logIn() {
  const server = await discover();
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const redirect_uri = `http://127.0.0.1:${listener.address().port}/back`;
  const metadata = { redirect_uris: [redirect_uri], token_endpoint_auth_method: "none" };
  const { client_id } = await (await post(server.registration_endpoint, metadata)).json();
  const [state, code_verifier] = [random(), random()];
  const code_challenge = createHash("sha256").update(code_verifier).digest("base64url");
  const query = { response_type: "code", client_id, redirect_uri, state, code_challenge, resource: mcp };
  const url = `${server.authorization_endpoint}?${new URLSearchParams({ ...query, code_challenge_method: "S256" })}`;
  const callback = once(listener, "request").then(([request, response]) => {
    response.setHeader("connection", "close").end("You may close this page.");
    return new URL(request.url, redirect_uri).searchParams;
  });
  if (has("opens-late")) {
    console.error(`To log in, open ${url}`);
    await callback;
  }
  // The same request, as another URL library would write it.
  await promisify(execFile)("xdg-open", [has("respells") ? url.replaceAll("%2F", "/") : url]);
  const answer = await callback;
  listener.close();
  if (answer.get("state") !== state || !answer.has("code")) return;
  const form = { grant_type: "authorization_code", code: answer.get("code"), code_verifier, client_id, redirect_uri };
  if (has("ponders")) await sleep(3000);
  await askForToken(server, form);
}

async function actForItself() {
  const { client_id, client_secret } = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT);
  const authorization = `Basic ${btoa(`${encodeURIComponent(client_id)}:${encodeURIComponent(client_secret)}`)}`;
  await askForToken(await discover(), { grant_type: "client_credentials" }, { authorization });
}

/** The server's answer, or null after a 401. */
async function send(message) {
  const headers = { ...(token && { authorization: `Bearer ${token}` }), ...(session && { "mcp-session-id": session }) };
  const reply = await post(mcp, { jsonrpc: "2.0", ...message }, headers);
  session = reply.headers.get("mcp-session-id") ?? session;
  const text = await reply.text();
  return reply.status === 401 ? null : (/\{.*\}/.exec(text)?.[0] ?? "");
}

/** Never keeps its host waiting for a login. */
async function relay(message) {
  const answer = login ? null : await send(message);
  if (answer === null && mayLogIn()) login ??= logIn().finally(() => (login = undefined));
  if (message.id === undefined) return;
  const text = "A login is needed. Try again.";
  const refusal =
    has("as-result") && message.method === "tools/call"
      ? { result: { isError: true, content: [{ type: "text", text }] } }
      : { error: { code: -32001, message: text } };
  console.log(answer ?? JSON.stringify({ jsonrpc: "2.0", id: message.id, ...refusal }));
}

async function ask(message) {
  let answer = await send(message);
  if (answer === null && mayLogIn()) {
    await (mode === "list" ? actForItself() : logIn());
    answer = await send(message);
  }
  return answer ?? process.exit(1);
}

if (mode === "bridge") {
  for await (const line of createInterface({ input: process.stdin })) await relay(JSON.parse(line));
} else {
  await ask({ id: 1, method: "initialize", params: hello });
  await ask({ method: "notifications/initialized" });
  await ask({ id: 2, method: "tools/list" });
  if (has("calls-without-token")) token = undefined;
  const call = { id: 3, method: "tools/call", params: { name: "test-tool", arguments: {} } };
  if (has("calls-without-token")) await send(call);
  else if (mode === "once" && !has("only-lists")) await ask(call);
}
process.exit(0);
