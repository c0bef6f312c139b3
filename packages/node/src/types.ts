export interface StageOptions {
  /** A built-in scenario or a file, whose settings and faults the stage takes. */
  scenario?: string;
  /** A provider whose quirks it takes, such as `github`. */
  provider?: string;
  /** Further options for `scenario serve`. */
  args?: readonly string[];
}

/** One thing that the client got wrong. */
export interface Problem {
  rule: string;
  level: "error" | "warning";
  message: string;
  hint: string | null;
}

/** A request that reached the stage, redacted. */
export interface StageRequest {
  /** Such as `token`, `authorize` or `mcp`. */
  endpoint: string;
  /** The grant type or the JSON-RPC method. */
  operation: string | null;
  method: string;
  url: string;
  /** Null if it got no reply. */
  status: number | null;
}

/** Tokens that were made with no login. */
export interface Tokens {
  access_token: string;
  refresh_token: string | null;
  expires_in: number;
}

/** The keys of a scenario's `[[fault]]`. The stage turns down any that it does not know. */
export interface FaultKeys {
  on: Record<string, unknown>;
  reply?: { status?: number; headers?: Record<string, string>; json?: unknown; body?: string };
  patch?: Record<string, unknown>;
  hold?: Record<string, unknown>;
  change?: string;
  drop?: "before" | "after";
  stream?: "endless" | "stall";
  optional?: boolean;
}

/** A fault that is armed. */
export interface Fault {
  id: number;
  /** How often the client has met it. */
  fired(): Promise<number>;
  clear(): Promise<void>;
}

/** The context that node:test or Vitest gives a test. */
export type TestContext =
  | { after(cleanUp: () => Promise<void>): void }
  | { onTestFinished(cleanUp: () => Promise<void>): void };
