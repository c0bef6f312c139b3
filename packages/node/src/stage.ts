/// <reference lib="esnext.disposable" preserve="true" />
import { readFileSync } from "node:fs";
import { moveDate } from "./clock.js";
import { send } from "./control.js";
import { type Server, StageError, serve } from "./server.js";
import { trust } from "./trust.js";
import type { Fault, FaultKeys, Problem, StageOptions, StageRequest, Tokens } from "./types.js";

interface JournalPage {
  entries: (Omit<StageRequest, "status"> & { reply: { status: number } | null })[];
  next: number;
  more: boolean;
  dropped: number;
}

/** An authorization server and an MCP resource, on free loopback ports, until it is closed. */
export class Stage {
  readonly mcpUrl: string;
  readonly issuer: string;
  readonly caFile: string;
  /** Variables with which a child process trusts the CA, and finds a browser that consents. */
  readonly env: Readonly<Record<string, string>>;
  readonly #server: Server;
  readonly #distrust: () => void;
  #slept = 0;
  #restoreDate?: () => void;

  private constructor(server: Server) {
    this.mcpUrl = server.ready.mcp_url;
    this.issuer = server.ready.issuer;
    this.caFile = server.ready.ca_file;
    this.env = server.ready.env;
    this.#server = server;
    this.#distrust = trust(readFileSync(this.caFile, "utf8"));
  }

  /** Starts a stage, which `fetch` and `node:https` in this thread then trust. */
  static async start(options: StageOptions = {}): Promise<Stage> {
    return new Stage(await serve(options));
  }

  /** Consents as the user, and returns the callback URL without visiting it. */
  async authorize(url: string | URL): Promise<URL> {
    const reply = await this.control<{ callback_url: string }>("POST", "/authorize", { url });
    return new URL(reply.callback_url);
  }

  /** Makes tokens with no login. */
  mint({ clientId, scopes }: { clientId?: string; scopes?: string[] } = {}): Promise<Tokens> {
    return this.control("POST", "/mint", { client_id: clientId, scopes });
  }

  /** Arms a fault that has the keys of a scenario's `[[fault]]`, or is its TOML. */
  async arm(fault: FaultKeys | string): Promise<Fault> {
    type Armed = { id: number; fired: number };
    const { id } = await this.control<Armed>("POST", "/faults", fault);
    return {
      id,
      fired: async () => {
        const { faults } = await this.control<{ faults: Armed[] }>("GET", "/faults");
        const armed = faults.find((each) => each.id === id);
        if (!armed) throw new StageError(`fault ${id} has been cleared`);
        return armed.fired;
      },
      clear: async () => void (await this.control("DELETE", `/faults/${id}`)),
    };
  }

  /** Expires every access token so far. */
  async expire(): Promise<void> {
    await this.control("POST", "/expire");
  }

  /** Revokes every grant. */
  async revoke(): Promise<void> {
    await this.control("POST", "/revoke");
  }

  /** Moves the servers' clock, and not the client's. */
  async advanceClock(seconds: number | string): Promise<void> {
    await this.control("POST", "/clock", { seconds });
  }

  /**
   * Suspends the machine for some seconds, or a time such as "8h".
   * The servers' clock moves, with that of child processes and this thread's `Date`.
   */
  async sleep(length: number | string): Promise<void> {
    const reply = await this.control<{ slept_seconds: number }>("POST", "/sleep", { seconds: length });
    this.#slept = reply.slept_seconds;
    this.#restoreDate ??= moveDate(() => this.#slept);
  }

  /** The redacted traffic and the findings so far, to show beside a failure. */
  async summary(): Promise<string> {
    return (await this.control<{ text: string }>("GET", "/summary")).text;
  }

  /** What the traffic shows that the client got wrong, worst first. */
  async problems(): Promise<Problem[]> {
    type Found = { problems: Problem[]; unjudged: number };
    const { problems, unjudged } = await this.control<Found>("GET", "/problems");
    if (problems.length === 0 && unjudged > 0) {
      throw new StageError(`${unjudged} events came too fast to be judged`);
    }
    if ((await this.control<{ requests: number }>("GET", "/status")).requests === 0) {
      throw new StageError("there is nothing to judge: no request has reached the stage");
    }
    return problems.map(({ rule, level, message, hint }) => ({ rule, level, message, hint }));
  }

  /** The requests so far: all, or those of one endpoint, grant type or JSON-RPC method. */
  async requests(kind?: string): Promise<StageRequest[]> {
    const found: StageRequest[] = [];
    for (let from = 0, more = true; more; ) {
      const page = await this.control<JournalPage>("GET", `/journal?from=${from}`);
      if (page.dropped > 0) {
        throw new StageError(`the journal is full, and has dropped ${page.dropped} events`);
      }
      for (const { endpoint, operation, method, url, reply } of page.entries) {
        if (endpoint && [undefined, endpoint, operation].includes(kind)) {
          found.push({ endpoint, operation, method, url, status: reply?.status ?? null });
        }
      }
      ({ next: from, more } = page);
    }
    // A misspelt kind would pass every test that expects no such request.
    if (found.length === 0 && kind !== undefined) {
      const { kinds } = await this.control<{ kinds: string[] }>("GET", "/journal/kinds");
      if (!kinds.includes(kind)) {
        throw new StageError(`\`${kind}\` is no kind of request; use one of ${kinds.join(", ")}`);
      }
    }
    return found;
  }

  /** Sends any request to the control API, and returns its reply. */
  async control<Reply = unknown>(method: string, path: string, body?: object | string): Promise<Reply> {
    const { control_url, control_key } = this.#server.ready;
    const text = typeof body === "object" ? JSON.stringify(body) : body;
    const reply = await send(method, control_url + path, control_key, text).catch((cause: unknown) => {
      throw new StageError("the stage does not answer", { cause });
    });
    const json: unknown = JSON.parse(reply.body);
    if (!reply.ok) throw new StageError(`${method} ${path}: ${(json as { error: string }).error}`);
    return json as Reply;
  }

  /** Stops the servers, and waits until their files are gone. */
  async close(): Promise<void> {
    this.#distrust();
    this.#restoreDate?.();
    await this.#server.stop();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
