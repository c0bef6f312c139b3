import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createInterface } from "node:readline";
import { test } from "node:test";

const LAUNCHER = "node_modules/authstage/dist/launcher.js";

function launch(args: string[], env: object = {}) {
  return spawnSync("node", [LAUNCHER, ...args], { env: { ...process.env, ...env }, encoding: "utf8" });
}

test("the exit code is the program's", () => {
  assert.equal(launch(["run", "native-mode"]).status, 0);
  assert.equal(launch(["run", "native-mode", "--client=reference:token-on-stderr"]).status, 1);
  assert.equal(launch(["run", "no such scenario"]).status, 2);
});

for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
  test(`${signal} reaches the program, which cleans up`, async () => {
    const launcher = spawn("node", [LAUNCHER, "serve", "--json"]);
    const [line] = await once(createInterface(launcher.stdout), "line");
    launcher.kill(signal);
    assert.deepEqual(await once(launcher, "exit"), [0, null]);
    assert.equal(existsSync(JSON.parse(line).ca_file), false);
  });
}

test("a program that is killed takes the launcher with it", () => {
  assert.equal(launch(["-c", "kill -TERM $$"], { AUTHSTAGE_BINARY: "sh" }).signal, "SIGTERM");
});

test("a client's own npx is not told to run our package", () => {
  const env = { npm_config_package: "authstage", npm_config_cache: "kept" };
  const printed = launch(["exec", "--", "sh", "-c", "echo [$npm_config_package$npm_config_cache]"], env);
  assert.match(printed.stdout, /\[kept\]/);
});

test("a missing program is bad usage", () => {
  const { status, stderr } = launch([], { AUTHSTAGE_BINARY: "/no/such/program" });
  assert.equal(status, 2);
  assert.match(stderr, /cannot start `scenario`.*no\/such\/program/);
});

test("on Windows it says to use WSL", () => {
  const asWindows = "--import=data:text/javascript,Object.defineProperty(process,'platform',{value:'win32'})";
  const { status, stderr } = launch([], { AUTHSTAGE_BINARY: "", NODE_OPTIONS: asWindows });
  assert.equal(status, 2);
  assert.match(stderr, /WSL/);
});
