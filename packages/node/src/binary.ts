import { createRequire } from "node:module";

/** The `scenario` program that `AUTHSTAGE_BINARY` names, or else this platform's package has. */
export function binary(): string {
  const name = `authstage-${process.platform}-${process.arch}`;
  try {
    return process.env.AUTHSTAGE_BINARY || createRequire(import.meta.url).resolve(`${name}/scenario`);
  } catch (cause) {
    if (process.platform === "win32") throw new Error("Authstage does not run on Windows; run it inside WSL", { cause });
    const platforms = "It is built for Linux with glibc and for macOS, on x64 and arm64";
    const advice = "there, install it beside `authstage`, and do not use --omit=optional";
    throw new Error(`the package ${name} is not installed. ${platforms}; ${advice}`, { cause });
  }
}
