import { Stage } from "./stage.js";
import type { StageOptions, TestContext } from "./types.js";

export { binary } from "./binary.js";
export { StageError } from "./server.js";
export type * from "./types.js";
export { Stage };

/** Starts a stage that is closed when this test of node:test or Vitest ends. */
export async function useStage(test: TestContext, options?: StageOptions): Promise<Stage> {
  const stage = await Stage.start(options);
  const close = (): Promise<void> => stage.close();
  if ("after" in test) test.after(close);
  else test.onTestFinished(close);
  return stage;
}
