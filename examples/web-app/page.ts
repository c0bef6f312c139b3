import type { Reply } from "./http.ts";
import type { Session } from "./sessions.ts";

const SIGN_IN = `<form method="post" action="/sign-in">
  <label>Name <input name="user" required></label> <button>Sign in</button>
</form>`;

const CONNECT = `<form action="/connect">
  <label>MCP server <input name="url" type="url" required></label> <button>Connect</button>
</form>`;

function escape(text: string): string {
  return text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

export function homePage(session?: Session): Reply {
  const content = session ? `<p>Signed in as ${escape(session.user)}.</p>\n${CONNECT}` : SIGN_IN;
  return {
    status: 200,
    headers: { "content-type": "text/html; charset=utf-8" },
    body: `<!doctype html>\n<html lang="en">\n<title>web-app</title>\n${content}\n`,
  };
}
