// A demo sign-in that believes any name. Put your application's own in its place.
import { randomUUID } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { Refusal } from "./http.ts";
import { Stored } from "./store.ts";

const LIFE_SECONDS = 7 * 24 * 3600;

/** One browser's sign-in. */
export interface Session {
  id: string;
  user: string;
}

const stored = (id: string) => new Stored<{ user: string; expires: number }>("sessions", id);

/** Begins a session, and returns its cookie. */
export function signIn(user: unknown, origin: string): string {
  if (typeof user !== "string" || !user) throw new Refusal(400, "`user` must be a name.");
  const id = randomUUID();
  stored(id).write({ user, expires: Date.now() + LIFE_SECONDS * 1000 });
  const secure = origin.startsWith("https:") ? "; Secure" : "";
  // Under Strict, the browser would come back from a login without the cookie.
  return `session=${id}; Path=/; Max-Age=${LIFE_SECONDS}; HttpOnly; SameSite=Lax${secure}`;
}

export function findSession(request: IncomingMessage): Session | undefined {
  const id = request.headers.cookie?.match(/(?:^|;\s*)session=([^;]+)/)?.[1];
  if (!id) return undefined;
  const found = stored(id).read();
  return found && found.expires > Date.now() ? { id, user: found.user } : undefined;
}
