import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";

/** One value, in a JSON file that only the application's account can read. */
export class Stored<T> {
  readonly #path: string;

  /** The key is hashed, because it holds a user's input and may be a secret. */
  constructor(folder: string, key: string) {
    const name = createHash("sha256").update(key).digest("hex");
    this.#path = join(homedir(), ".web-app", folder, `${name}.json`);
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

  /** Renames a whole file into place, so that a crash cannot leave half of one. */
  write(value: T): void {
    mkdirSync(dirname(this.#path), { recursive: true, mode: 0o700 });
    const draft = `${this.#path}.draft`;
    writeFileSync(draft, JSON.stringify(value), { mode: 0o600, flush: true });
    renameSync(draft, this.#path);
  }

  remove(): void {
    rmSync(this.#path, { force: true });
  }
}
