// An MCP client that lives in a page: its form logs in and calls `echo`.
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";
import { provider } from "./provider.ts";

const form = document.querySelector("form")!;
const output = document.querySelector("output")!;
const server = new URL(form.dataset.server!);
const transport = new StreamableHTTPClientTransport(server, { authProvider: provider });
const client = new Client({ name: "sdk-page", version: "1.0.0" }, { versionNegotiation: { mode: "auto" } });

async function connect(): Promise<string> {
  await client.connect(transport);
  return "connected";
}

async function finishLogin(): Promise<string> {
  const query = new URLSearchParams(location.search);
  if (query.get("state") !== provider.state()) throw new Error("the state differs");
  history.replaceState(null, "", "/");
  await transport.finishAuth(query);
  return connect();
}

async function echo(): Promise<string> {
  const { content } = await client.callTool({ name: "echo", arguments: { text: new FormData(form).get("text") } });
  return content.map((block) => (block.type === "text" ? block.text : "")).join("");
}

async function show(work: () => Promise<string>): Promise<void> {
  output.value = "";
  try {
    output.value = await work();
  } catch (error) {
    // Without tokens, this only means that the page is on its way to the login.
    if (!(error instanceof UnauthorizedError) || provider.tokens()) output.value = `failed: ${error}`;
  }
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  void show(event.submitter?.textContent === "Call" ? echo : connect);
});
if (location.pathname === "/callback") await show(finishLogin);
