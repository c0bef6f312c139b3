import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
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

export async function serve({ scenario, provider, args = [] }: StageOptions): Promise<Server> {
  const words = ["serve", "--json", "--until-eof", ...args];
  if (provider) words.push(`--provider=${provider}`);
  if (scenario) words.push("--", scenario);
  const child = spawn(binary(), words);
  await once(child, "spawn");
  const [closed, complaints] = [once(child, "close"), text(child.stderr)];
  const stop = async (): Promise<void> => {
    child.stdin.destroy();
    child.stdout.resume();
    await closed;
  };
  for await (const line of createInterface(child.stdout)) {
    if (!line.startsWith("{")) break;
    return { ready: JSON.parse(line), stop };
  }
  await stop();
  throw new StageError(`the stage did not start: ${(await complaints).trim()}`);
}
