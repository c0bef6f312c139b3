import { StageError } from "./server.js";
import { Stage } from "./stage.js";
import type { StageOptions, TestContext } from "./types.js";

export { binary } from "./binary.js";
export { runScenario, scenarios } from "./cases.js";
export type * from "./types.js";
export { Stage, StageError };

/** Starts a stage that is closed when this test of node:test or Vitest ends. A failure shows what it saw. */
export async function useStage(test: TestContext, options?: StageOptions): Promise<Stage> {
  if (!["after", "onTestFinished"].some((hook) => hook in Object(test))) {
    throw new StageError("`useStage` takes the test's context first; with none, use `Stage.start`");
  }
  const stage = await Stage.start(options);
  const close = async (): Promise<void> => {
    const { passed, task } = test as { passed?: boolean; task?: { result?: { state?: string } } };
    // The test may have closed its stage.
    if (passed === false || task?.result?.state === "fail") {
      await stage.summary().then((text) => console.error(`Authstage saw:\n${text}`), () => {});
    }
    await stage.close();
  };
  if ("after" in test) test.after(close);
  else test.onTestFinished(close);
  return stage;
}
