// The page's script. It takes up the user's task again when the browser comes back from a login.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { Provider } from "./provider.ts";

type Task = Record<"button" | "server" | "tool" | "text", string>;

async function perform(task: Task, provider: Provider, callback?: URLSearchParams): Promise<string> {
  if (task.button === "Forget") {
    provider.invalidateCredentials("all");
    return "Forgotten";
  }
  const transport = new StreamableHTTPClientTransport(new URL(task.server), { authProvider: provider });
  if (callback) {
    if (callback.get("state") !== sessionStorage.state) throw new Error("the callback is not for this login");
    sessionStorage.removeItem("state");
    await transport.finishAuth(callback);
  }
  const client = new Client({ name: "page-client", version: "1.0.0" });
  try {
    await client.connect(transport);
    if (task.button === "Connect") return "Connected";
    const { content } = await client.callTool({ name: task.tool, arguments: { text: task.text } });
    return content.map((block) => (block.type === "text" ? block.text : "")).join("");
  } finally {
    await client.close();
  }
}

async function show(task: Task, callback?: URLSearchParams): Promise<void> {
  const provider = new Provider(task.server);
  const outcome = await perform(task, provider, callback).catch((error: unknown) => `Failed: ${error}`);
  if (!provider.isLeaving) document.querySelector("output")!.textContent = outcome;
}

const form = document.querySelector("form")!;
form.addEventListener("submit", (event) => {
  event.preventDefault();
  const task = { ...Object.fromEntries(new FormData(form)), button: event.submitter?.textContent } as Task;
  sessionStorage.task = JSON.stringify(task);
  void show(task);
});
if (location.pathname === "/callback") {
  const callback = new URLSearchParams(location.search);
  history.replaceState(null, "", "/");
  await show(JSON.parse(sessionStorage.task), callback);
}
