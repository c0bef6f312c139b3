import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { inspect } from "node:util";
import { binary } from "./binary.js";
import type { StageOptions } from "./types.js";

/** The stage did not start, turned an order down, or cannot give a whole answer. */
export class StageError extends Error {
  override name = "StageError";
}

/** A running `scenario serve`, with the line that it printed when it was ready. */
export interface Server {
  ready: {
    mcp_url: string;
    issuer: string;
    ca_file: string;
    control_url: string;
    control_key: string;
    env: Record<string, string>;
  };
  stop(): Promise<void>;
}

export async function serve(options: StageOptions): Promise<Server> {
  const { scenario, provider, args = [], ...unknown } = options;
  if (typeof options !== "object" || Object.keys(unknown).length > 0) {
    throw new StageError(`the options are { scenario, provider, args }, not ${inspect(options)}`);
  }
  const words = ["serve", "--json", "--until-eof", ...args];
  if (provider) words.push(`--provider=${provider}`);
  if (scenario) words.push("--", scenario);
  const child = spawn(binary(), words);
  await once(child, "spawn");
  const [closed, complaints] = [once(child, "close"), text(child.stderr)];
  const handles = [child, child.stdout as Socket, child.stderr as Socket];
  const stop = async (): Promise<void> => {
    for (const handle of handles) handle.ref();
    child.stdin.destroy();
    child.stdout.resume();
    await closed;
  };
  for await (const line of createInterface(child.stdout)) {
    if (!line.startsWith("{")) break;
    // A stage that nobody closes must not keep Node alive. It ends with its input.
    for (const handle of handles) handle.unref();
    return { ready: JSON.parse(line), stop };
  }
  await stop();
  throw new StageError(`the stage did not start: ${(await complaints).trim()}`);
}
