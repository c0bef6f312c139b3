// Fills the form in, clicks a button and prints the outcome: drive.ts BROWSER_URL PAGE_URL SERVER BUTTON [TOOL TEXT]
import { chromium } from "playwright-core";

const [browserUrl, pageUrl, server, button, tool = "", text = ""] = process.argv.slice(2);
const browser = await chromium.connectOverCDP(browserUrl);
// The first context is the user's own. A new one would lose its storage when this script ends.
const [page] = browser.contexts()[0].pages();
page.setDefaultTimeout(0);

await page.goto(pageUrl);
for (const [label, value] of Object.entries({ Server: server, Tool: tool, Text: text })) {
  await page.getByLabel(label).fill(value);
}
await page.getByRole("button", { name: button }).click({ noWaitAfter: true });
const outcome = await page.locator("output:not(:empty)").innerText();
console.log(outcome);
process.exitCode = Number(outcome.startsWith("Failed"));
await browser.close();
