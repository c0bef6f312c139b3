import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

const PATIENCE_MS = 300_000;

/** The loopback listener that the browser comes back to. */
export class Callback {
  readonly #server = createServer();

  /** Listens on the port of an earlier registration if it is free, or else on any. */
  async listen(port = 0): Promise<void> {
    try {
      await once(this.#server.listen(port, "127.0.0.1"), "listening");
    } catch (error) {
      if (port === 0) throw error;
      await this.listen();
    }
  }

  get url(): string {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}/callback`;
  }

  /** Opens the page and waits for the one request that returns its `state`. */
  visit(page: URL): Promise<URLSearchParams> {
    if (page.protocol !== "https:" && page.protocol !== "http:") {
      throw new Error("the authorization URL is not a web address");
    }
    const state = page.searchParams.get("state");
    return new Promise((resolve, reject) => {
      setTimeout(() => reject(new Error("the login timed out")), PATIENCE_MS).unref();
      this.#server.removeAllListeners("request").on("request", (request, response) => {
        const query = URL.parse(request.url ?? "", this.url)?.searchParams;
        if (!state || query?.get("state") !== state) {
          response.writeHead(404).end();
          return;
        }
        response.end("You can close this tab.", () => resolve(query));
      });
      openBrowser(page);
    });
  }

  close(): void {
    this.#server.close().closeAllConnections();
  }
}

function openBrowser(page: URL): void {
  const opener = process.env.BROWSER || (process.platform === "darwin" ? "open" : "xdg-open");
  // An opener may start and still fail.
  console.error(`Open ${page.href}`);
  spawn(opener, [page.href], { stdio: "ignore" })
    .on("error", () => {})
    .unref();
}
