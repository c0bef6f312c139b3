import { type Stage, useStage } from "authstage";
import { expect, test } from "vitest";
import { App, ECHO } from "./sdk.ts";

let earlier: Stage;

test("the SDK logs in and calls a tool", async (context) => {
  earlier = await useStage(context);
  const client = await new App(earlier).connect();
  await client.callTool(ECHO);
  await client.close();
  expect(await earlier.problems()).toEqual([]);
});

test("that stage has ended with its test", async () => {
  await expect(earlier.expire()).rejects.toThrow("does not answer");
});
