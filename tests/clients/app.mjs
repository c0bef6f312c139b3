// A web application with no SDK, which is correct in unusual ways. STYLE lists those, and any bugs.
import { createHash, randomBytes } from "node:crypto";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const [port, mcp] = process.argv.slice(2);
const has = (style) => (process.env.STYLE ?? "").split("+").includes(style);
const redirect_uri = `http://${has("other-host") ? "127.0.0.1" : "localhost"}:${port}/back`;
const random = () => randomBytes(32).toString("base64url");
const tokens = new Map();
const keys = new Map();
const replies = new Map();
let server, registration, client_id, newestState, newestVerifier, turn, endTurn;

const get = async (url) => (await fetch(url)).json();
const post = (url, body, headers = {}) =>
  fetch(url, {
    method: "POST",
    body: JSON.stringify(body),
    headers: { "content-type": "application/json", accept: "application/json, text/event-stream", ...headers },
  });

async function begin(user, response) {
  if (has("ponders")) await sleep(3500);
  if (has("takes-turns")) {
    await turn;
    turn = new Promise((resolve) => (endTurn = resolve));
  }
  const { authorization_servers } = await get(new URL("/.well-known/oauth-protected-resource/mcp", mcp));
  server = await get(`${authorization_servers[0]}/.well-known/oauth-authorization-server`);
  const metadata = { redirect_uris: [redirect_uri], token_endpoint_auth_method: "none", application_type: "web" };
  // Two users who begin at once share one registration.
  registration ??= post(server.registration_endpoint, metadata).then((reply) => reply.json());
  client_id = (await registration).client_id;
  const [state, verifier] = [random(), random()];
  [newestState, newestVerifier] = [state, verifier];
  // Only the callback may get this cookie, and it must get it over plain HTTP.
  response.setHeader("set-cookie", `login=${user}.${state}.${verifier}; Path=/back; Secure; HttpOnly`);
  const code_challenge = createHash("sha256").update(verifier).digest("base64url");
  const query = { response_type: "code", client_id, redirect_uri, state, code_challenge, resource: mcp };
  return `${server.authorization_endpoint}?${new URLSearchParams({ ...query, code_challenge_method: "S256" })}`;
}

async function redeem(user, code, code_verifier) {
  const form = { grant_type: "authorization_code", code, code_verifier, client_id, redirect_uri, resource: mcp };
  const reply = await fetch(server.token_endpoint, { method: "POST", body: new URLSearchParams(form) });
  tokens.set(user, (await reply.json()).access_token);
}

async function call(user, params) {
  const headers = { authorization: `Bearer ${tokens.get(user)}` };
  const hello = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "app", version: "1" } };
  const opened = await post(mcp, { jsonrpc: "2.0", id: 1, method: "initialize", params: hello }, headers);
  headers["mcp-session-id"] = opened.headers.get("mcp-session-id");
  headers["mcp-protocol-version"] = hello.protocolVersion;
  await post(mcp, { jsonrpc: "2.0", method: "notifications/initialized" }, headers);
  return (await post(mcp, { jsonrpc: "2.0", id: 2, method: "tools/call", params }, headers)).text();
}

async function route(request, response) {
  const { pathname, searchParams: query } = new URL(request.url, redirect_uri);
  const user = query.get("user") ?? keys.get(request.headers["x-key"]);
  const go = (location) => response.writeHead(302, { location }).end();
  if (pathname !== "/back" && request.headers.cookie) throw new Error("a cookie came outside its path");
  if (pathname === "/key") {
    const key = random();
    keys.set(key, user);
    response.end(`<input name="key" value="${key}">`);
  } else if (pathname === "/hop") {
    go(`/connect?${query}`);
  } else if (pathname === "/connect") {
    const url = await begin(user, response);
    if (has("link")) response.end(`<a href="${url.replaceAll("&", "&amp;")}">Go on</a>`);
    else if (has("json")) response.writeHead(401).end(JSON.stringify({ url }));
    else go(has("elsewhere") ? "https://elsewhere.test/sso" : url);
  } else if (pathname === "/back") {
    const [owner, state, verifier] = request.headers.cookie?.slice("login=".length).split(".") ?? [];
    if (has("pkce-alone") || has("one-verifier")) {
      await redeem(owner, query.get("code"), has("one-verifier") ? newestVerifier : (verifier ?? random()));
      return go("/home");
    }
    if (state !== query.get("state")) return response.writeHead(400).end("no session for this login");
    if (has("one-pending") && state !== newestState) return response.writeHead(400).end("no such login");
    endTurn?.();
    if (query.has("error")) return go("/home?error=denied");
    const redeeming = () => redeem(owner, query.get("code"), verifier);
    if (has("later")) setTimeout(redeeming, 700);
    else await redeeming();
    go("/home");
  } else if (pathname === "/home") {
    response.setHeader("content-type", "text/html").end("<p>Signed in as a user</p>");
  } else if (pathname === "/call") {
    if (has("dies")) process.exit(3);
    const params = await json(request);
    const key = has("caches") ? JSON.stringify(params) : random();
    if (!replies.has(key)) replies.set(key, await call(user, params));
    const reply = replies.get(key);
    response.end(reply);
  }
}

createServer((request, response) =>
  route(request, response).catch((error) => response.writeHead(500).end(error.message)),
).listen(port, () => console.log("up and running"));
