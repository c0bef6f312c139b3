const lastInLine = new Map<string, Promise<unknown>>();

/** Does the work once all earlier work under the same key has ended, well or badly. */
export async function inTurn<T>(key: string, work: () => T | Promise<T>): Promise<T> {
  const turn = (lastInLine.get(key) ?? Promise.resolve()).then(work, work);
  lastInLine.set(key, turn);
  try {
    return await turn;
  } finally {
    if (lastInLine.get(key) === turn) lastInLine.delete(key);
  }
}
