import { execFile, spawnSync } from "node:child_process";
import { binary } from "./binary.js";
import { StageError } from "./server.js";

const [FAILED, SKIPPED] = [1, 4];
const maxBuffer = 64 << 20;

/** The names of the scenarios that suites, globs or `core` select. */
export function scenarios(...selectors: string[]): string[] {
  const done = spawnSync(binary(), ["list", "--format=json", "--", ...selectors], { encoding: "utf8", maxBuffer });
  if (done.status !== 0) throw new StageError(done.stderr?.trim(), { cause: done.error });
  return (JSON.parse(done.stdout) as { name: string }[]).map(({ name }) => name);
}

/** Runs one scenario on a profile. A failure throws with the report, and a skip skips the test. */
export async function runScenario(
  test: { skip(why: string): void },
  name: string,
  { client = "scenario.toml", args = [] }: { client?: string; args?: string[] } = {},
): Promise<void> {
  const words = ["run", `--client=${client}`, ...args, "--", name];
  const { code, said } = await new Promise<{ code: unknown; said: string }>((resolve) => {
    execFile(binary(), words, { maxBuffer }, (error, stdout, stderr) => {
      resolve({ code: error ? error.code : 0, said: (stdout + stderr).trim() });
    });
  });
  if (code === SKIPPED) test.skip(said);
  else if (code === FAILED) throw new Error(`${name} failed\n${said}`);
  else if (code !== 0) throw new StageError(said);
}
