/** Moves this thread's `Date` ahead by what `seconds` gives, until the result is called. */
export function moveDate(seconds: () => number): () => void {
  const real = Date;
  const now = (): number => real.now() + seconds() * 1000;
  globalThis.Date = new Proxy(real, {
    construct: (target, given, kind) => Reflect.construct(target, given.length > 0 ? given : [now()], kind),
    get: (target, key) => (key === "now" ? now : Reflect.get(target, key)),
  });
  return () => void (globalThis.Date = real);
}
