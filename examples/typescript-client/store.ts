import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

/** One value for one server, in a JSON file that only the user can read. */
export class Stored<T> {
  readonly #folder = join(homedir(), ".typescript-client");
  readonly #path: string;

  constructor(server: URL, name: string) {
    const key = createHash("sha256").update(server.href).digest("hex").slice(0, 32);
    this.#path = join(this.#folder, `${key}-${name}.json`);
  }

  /** A missing or damaged file reads as nothing, which leads to a new login. */
  read(): T | undefined {
    try {
      return JSON.parse(readFileSync(this.#path, "utf8"));
    } catch (error) {
      const missing = (error as NodeJS.ErrnoException).code === "ENOENT";
      if (missing || error instanceof SyntaxError) return undefined;
      throw error;
    }
  }

  /** Renames a whole file into place, so that no reader sees half of one. */
  write(value: T): void {
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    const draft = `${this.#path}.${process.pid}`;
    writeFileSync(draft, JSON.stringify(value), { mode: 0o600, flush: true });
    renameSync(draft, this.#path);
  }

  remove(): void {
    rmSync(this.#path, { force: true });
  }
}
