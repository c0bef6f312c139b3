// The helper, on the official TypeScript SDK.
import assert from "node:assert/strict";
import { test } from "node:test";
import { useStage } from "authstage";
import { App, ECHO } from "./sdk.ts";

test("one connection refreshes once, and has no problem", async (t) => {
  const stage = await useStage(t);
  const client = await new App(stage).connect();
  await stage.expire();
  await client.callTool(ECHO);
  await client.close();
  assert.equal((await stage.requests("refresh_token")).length, 1);
  assert.deepEqual(await stage.problems(), []);
});

test("it catches two connections that refresh with the same token", async (t) => {
  const stage = await useStage(t);
  const app = new App(stage);
  const clients = [await app.connect(), await app.connect()];
  const race = await stage.arm({ on: { grant: "refresh_token", to: 2 }, hold: { together: 2 } });
  await stage.expire();
  await Promise.allSettled(clients.map((client) => client.callTool(ECHO)));
  await Promise.all(clients.map((client) => client.close()));
  assert.equal(await race.fired(), 2);
  const [worst] = await stage.problems();
  assert.equal(worst?.rule, "refresh/concurrent");
});
