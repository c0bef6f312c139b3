// The helper by itself.
import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { binary, runScenario, Stage, scenarios, useStage } from "authstage";

test("a stage is trusted while it runs, and leaves nothing behind", async (t) => {
  const other = await useStage(t);
  const stage = await Stage.start();
  assert.equal((await fetch(stage.mcpUrl)).status, 401);
  await stage.close();
  await stage.close();
  assert.equal(existsSync(stage.caFile), false);
  assert.equal((await fetch(other.mcpUrl)).status, 401);
});

test("a stage ends with a test process that is killed", async () => {
  const script = `import { writeSync } from "node:fs";
    import { Stage } from "authstage";
    writeSync(1, (await Stage.start()).caFile);
    process.kill(process.pid, "SIGKILL");`;
  const caFile = spawnSync("node", ["--input-type=module", "-e", script]).stdout.toString();
  assert.match(caFile, /ca\.pem$/);
  for (let tries = 0; existsSync(caFile) && tries < 3000; tries++) await setTimeout(20);
  assert.equal(existsSync(caFile), false);
});

test("a stage that is never closed lets Node end", () => {
  const script = 'import { Stage } from "authstage"; await (await Stage.start()).expire();';
  assert.equal(spawnSync("node", ["--input-type=module", "-e", script], { timeout: 60_000 }).status, 0);
});

test("control calls do not go through the proxy of the environment", async (t) => {
  let proxied = 0;
  const proxy = createServer((socket) => {
    proxied++;
    socket.end("HTTP/1.1 502 Bad Gateway\r\n\r\n");
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => proxy.close());
  const url = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  const proxies = { HTTP_PROXY: url, http_proxy: url, NO_PROXY: "", no_proxy: "" };
  const env = { ...process.env, ...proxies, NODE_USE_ENV_PROXY: "1" };
  const script = 'import { Stage } from "authstage"; await (await Stage.start()).expire();';
  const [code] = await once(spawn("node", ["--input-type=module", "-e", script], { env }), "exit");
  assert.deepEqual({ code, proxied }, { code: 0, proxied: 0 });
});

test("a child process gets the CA and a browser", async (t) => {
  const stage = await useStage(t);
  const env = { ...process.env, ...stage.env, AUTHSTAGE_REFERENCE_FAULT: "no-pkce" };
  assert.match(readFileSync(stage.caFile, "utf8"), /BEGIN CERTIFICATE/);
  spawnSync(binary(), ["reference", "once", stage.mcpUrl], { env });
  const [worst] = await stage.problems();
  assert.equal(worst?.rule, "consent/no-pkce");
  assert.ok(worst.hint);
});

test("faults fire, are counted and can be cleared", async (t) => {
  const stage = await useStage(t);
  const headers = { authorization: `Bearer ${(await stage.mint()).access_token}` };
  const status = async () => (await fetch(stage.mcpUrl, { method: "POST", headers })).status;
  const fault = await stage.arm('on = { endpoint = "mcp" }\nreply = { status = 503 }');
  assert.deepEqual([await status(), await fault.fired()], [503, 1]);
  await fault.clear();
  await stage.advanceClock(3601);
  for (let sent = 0; sent < 210; sent++) assert.equal(await status(), 401);
  const seen = await stage.requests("mcp");
  assert.deepEqual([seen.length, seen[0].status], [211, 503]);
});

test("a mistake is an error that names its cause", async (t) => {
  await assert.rejects(Stage.start({ scenario: "refresh/server-530" }), /refresh\/server-503/);
  await assert.rejects(Stage.start({ provider: "--help" }), /--help/);
  const stage = await useStage(t);
  await assert.rejects(stage.arm({ on: { endpont: "mcp" }, drop: "after" }), /endpont/);
  await assert.rejects(stage.authorize("https://elsewhere.test/"), /not on this stage/);
  await assert.rejects(stage.problems(), /no request has reached/);
  assert.deepEqual(await stage.requests("tools/call"), []);
  await assert.rejects(stage.requests("tool/call"), /`tool\/call` is no kind/);
  for (const options of [{ providr: "github" }, "github"]) {
    await assert.rejects(useStage(t, options as never), /the options are.*github/);
  }
  await assert.rejects(useStage({ provider: "github" } as never), /the test's context/);
});

test("a night passes for the servers, this thread and its children", async () => {
  const before = Date.now();
  const stage = await Stage.start();
  const headers = { authorization: `Bearer ${(await stage.mint()).access_token}` };
  await stage.sleep("8h");
  assert.equal((await fetch(stage.mcpUrl, { method: "POST", headers })).status, 401);
  const told = Number(spawnSync("node", ["-p", "Date.now()"], { env: { ...process.env, ...stage.env } }).stdout);
  assert.ok(Math.min(told, Date.now(), new Date().getTime()) >= before + 8 * 3_600_000);
  await stage.close();
  assert.ok(Date.now() < before + 3_600_000);
});

const RUNNERS = { "node:test": ["node", "red.spec.mjs"], vitest: ["node_modules/.bin/vitest", "run", "red.spec.mjs"] };
for (const [runner, [program, ...words]] of Object.entries(RUNNERS)) {
  test(`only a failure under ${runner} shows the redacted traffic`, (t) => {
    t.after(() => rmSync("red.spec.mjs"));
    writeFileSync(
      "red.spec.mjs",
      `import { test } from "${runner}";
      import { useStage } from "authstage";
      test("green", async (t) => void (await useStage(t)));
      test("red", async (t) => {
        const stage = await useStage(t);
        await fetch(stage.mcpUrl + "?access_token=" + (await stage.mint()).access_token);
        throw new Error("red");
      });`,
    );
    const { stdout, stderr } = spawnSync(program, words, { encoding: "utf8", env: { ...process.env, NODE_TEST_CONTEXT: undefined } });
    assert.equal((stdout + stderr).split("Authstage saw:").length, 2, stdout + stderr);
    assert.match(stdout + stderr, /error\[leak\/url\]: ‹access-token#1›/);
  });
}

test("scenarios run as cases", async (t) => {
  assert.deepEqual(scenarios("time/clock-*"), ["time/clock-fast", "time/clock-slow"]);
  await runScenario(t, "time/clock-fast", { client: "reference" });
  await assert.rejects(runScenario(t, "time/clock-fast", { client: "reference:checks-token-times" }), /time\/skew-refused/);
  const skips: string[] = [];
  await runScenario({ skip: (why) => skips.push(why) }, "storage/keyring-locked", { client: "reference" });
  assert.match(skips.join(), /keyring/);
});
