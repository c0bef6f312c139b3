// Limits on what we fetch. One user chooses the server, but all users share the process.
import type { FetchLike } from "@modelcontextprotocol/client";
import { Refusal } from "./http.ts";

export const OAUTH_LIMITS = { bytes: 1 << 20, ms: 30_000 };
export const MCP_LIMITS = { bytes: 16 << 20, ms: 60_000 };

export function isLoopback(url: URL): boolean {
  return ["localhost", "127.0.0.1", "[::1]"].includes(url.hostname);
}

/** Plain HTTP is only for a server under development, which is on plain HTTP itself. */
export function checkAddress(url: URL, server: URL): void {
  const isLocal = server.protocol === "http:" && url.protocol === "http:" && isLoopback(url);
  if (url.protocol !== "https:" && !isLocal) {
    throw new Refusal(502, "The MCP server named an address that is not HTTPS.");
  }
}

export function limitedFetch(server: URL, limits: { bytes: number; ms: number }): FetchLike {
  return async (url, init) => {
    checkAddress(new URL(url), server);
    const deadline = AbortSignal.timeout(limits.ms);
    const signal = init?.signal ? AbortSignal.any([init.signal, deadline]) : deadline;
    const response = await fetch(url, { ...init, signal });
    return new Response(response.body?.pipeThrough(atMost(limits.bytes)), response);
  };
}

function atMost(bytes: number): TransformStream<Uint8Array, Uint8Array> {
  let size = 0;
  return new TransformStream({
    transform(chunk, controller) {
      size += chunk.length;
      if (size > bytes) throw new Refusal(502, "The server's reply is too large.");
      controller.enqueue(chunk);
    },
  });
}
