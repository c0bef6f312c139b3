// A client whose OAuth runs in its page: page.mjs PORT. BUG names one thing that it does wrong.
import { createServer } from "node:http";

async function inPage(bug) {
  const query = new URLSearchParams(location.search);
  const store = bug === "session" ? sessionStorage : localStorage;
  const json = async (url, options) => (await fetch(url, options)).json();
  const random = () => crypto.randomUUID() + crypto.randomUUID();
  const redirect_uri = `${location.origin}/callback`;

  async function logIn(resource) {
    const { origin, pathname } = new URL(resource);
    const [issuer] = (await json(`${origin}/.well-known/oauth-protected-resource${pathname}`)).authorization_servers;
    const server = await json(`${issuer}/.well-known/oauth-authorization-server`);
    const body = JSON.stringify({ redirect_uris: [redirect_uri], token_endpoint_auth_method: "none" });
    const { client_id } = await json(server.registration_endpoint, { method: "POST", body, headers: { "content-type": "application/json" } });
    const [state, code_verifier] = [random(), random()];
    const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(code_verifier));
    const code_challenge = btoa(String.fromCharCode(...new Uint8Array(digest))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
    sessionStorage.pending = JSON.stringify({ state, endpoint: server.token_endpoint, form: { client_id, code_verifier, resource, redirect_uri } });
    const asked = { response_type: "code", code_challenge_method: "S256", scope: "mcp", client_id, state, code_challenge, resource, redirect_uri };
    location.assign(`${server.authorization_endpoint}?${new URLSearchParams(asked)}`);
  }

  async function finish() {
    const { state, endpoint, form } = JSON.parse(sessionStorage.pending);
    if (query.has("error") || query.get("state") !== state) throw new Error(query.get("error_description"));
    const body = new URLSearchParams({ ...form, grant_type: "authorization_code", code: query.get("code") });
    const { access_token } = await json(endpoint, { method: "POST", body });
    store.token = access_token;
    if (bug === "console") console.log("got", access_token);
    if (bug === "fragment") location.hash = access_token;
    if (bug === "cookie") document.cookie = `token=${access_token}`;
    return "Done";
  }

  async function call(url) {
    const headers = { authorization: `Bearer ${store.token}`, "content-type": "application/json", accept: "application/json, text/event-stream" };
    const send = (message) => fetch(url, { method: "POST", headers, body: JSON.stringify({ jsonrpc: "2.0", ...message }) });
    const hello = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "page", version: "1" } };
    const opened = await send({ id: 1, method: "initialize", params: hello });
    if (!opened.ok) throw new Error(opened.status);
    Object.assign(headers, { "mcp-session-id": opened.headers.get("mcp-session-id"), "mcp-protocol-version": hello.protocolVersion });
    await send({ method: "notifications/initialized" });
    return (await send({ id: 2, method: "tools/call", params: { name: "echo", arguments: { text: "hi" } } })).text();
  }

  const logOut = async () => void (bug === "keeps" || store.clear());
  const task = { "/login": logIn, "/callback": finish, "/call": call, "/logout": logOut }[location.pathname];
  const said = await task(query.get("url")).catch((error) => `Failed: ${error.message}`);
  document.body[bug === "markup" ? "innerHTML" : "textContent"] = said ?? "";
}

createServer((_, response) => {
  response.setHeader("content-type", "text/html");
  response.end(`<!doctype html><script type="module">(${inPage})(${JSON.stringify(process.env.BUG ?? "")})</script><body>`);
}).listen(Number(process.argv[2]), "127.0.0.1");
