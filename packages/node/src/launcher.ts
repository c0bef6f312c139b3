#!/usr/bin/env node
// Runs the `scenario` program, and passes on its signals and its exit code.
import { spawn } from "node:child_process";
import { constants } from "node:os";
import { binary } from "./binary.js";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const;
const BAD_USAGE = 2;

function fail(error: Error): never {
  console.error(`error: cannot start \`scenario\`: ${error.message}`);
  process.exit(BAD_USAGE);
}

function launch(): void {
  // These would make a client's own `npx` run our package in place of the one that it names.
  const { npm_config_package, npm_config_call, ...env } = process.env;
  const forward = (signal: NodeJS.Signals): boolean => child.kill(signal);
  for (const signal of SIGNALS) process.on(signal, forward);
  const child = spawn(binary(), process.argv.slice(2), { stdio: "inherit", env });
  child.on("error", fail);
  child.on("exit", (code, signal) => {
    for (const each of SIGNALS) process.off(each, forward);
    // Node ignores some signals, and then a shell's code for them must do.
    process.exitCode = signal ? 128 + constants.signals[signal] : (code ?? 0);
    if (signal) process.kill(process.pid, signal);
  });
}

try {
  launch();
} catch (error) {
  fail(error as Error);
}
