// Logins under way: the browser has left for the authorization server and is not yet back.
import type { Session } from "./sessions.ts";

const PATIENCE_MS = 600_000;

interface Login {
  session: Session;
  /** The key of the connection that it is for. */
  connection: string;
  finish(code: string, iss?: string): Promise<void>;
}

/** The work cannot go on until the user has visited `page`. */
export class LoginNeeded extends Error {
  readonly page: string;

  constructor(page: URL) {
    super("Log in to the MCP server, and then try again.");
    this.page = page.href;
  }
}

const byState = new Map<string, Login>();

export function addLogin(state: string, login: Login): void {
  byState.set(state, login);
  setTimeout(() => byState.delete(state), PATIENCE_MS).unref();
}

/**
 * Hands a login out once, and only to the session that began it. If `state` were enough, a user
 * could send their link to someone else, and get that person's tokens.
 */
export function takeLogin(session: Session, state: string): Login | undefined {
  const login = byState.get(state);
  if (login?.session.id !== session.id) return undefined;
  byState.delete(state);
  return login;
}

export function cancelLogins(connection: string): void {
  for (const [state, login] of byState) {
    if (login.connection === connection) byState.delete(state);
  }
}
