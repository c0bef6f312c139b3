import { once } from "node:events";
import http, { type IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";

const REPLY_MS = 60_000;
// A test may replace these to mock its own requests.
const { Agent, request } = http;

/**
 * Sends one request straight to the control API. `fetch` and the global agent may go through the
 * proxy of the environment, which cannot reach loopback and must not see the key.
 */
export async function send(
  method: string,
  url: string,
  key: string,
  body = "",
): Promise<{ ok: boolean; body: string }> {
  const sent = request(url, {
    method,
    agent: new Agent(),
    headers: { authorization: `Bearer ${key}`, "content-length": Buffer.byteLength(body) },
    signal: AbortSignal.timeout(REPLY_MS),
  });
  const [reply] = (await once(sent.end(body), "response")) as [IncomingMessage];
  // From here on, the reading of the reply reports a failure.
  sent.on("error", (error) => reply.destroy(error));
  return { ok: (reply.statusCode ?? 500) < 300, body: await text(reply) };
}
