// Does what a user of the Inspector does: drive.ts BROWSER_URL SERVER_URL login|logout|call TOOL TEXT
import { chromium, type Locator } from "playwright-core";

const [browserUrl, serverUrl, task, tool, text] = process.argv.slice(2);
const key = process.env.MCP_INSPECTOR_API_TOKEN ?? "";
const browser = await chromium.connectOverCDP(browserUrl);
const [page] = browser.contexts()[0].pages();
// Authstage ends a step that takes too long, and knows how loaded the machine is.
page.setDefaultTimeout(0);

const header = page.getByTestId("connection-status");
const complaint = page.getByRole("alert").filter({ hasText: /fail|error|denied|cannot|could not|required|reject/i });

/** Waits for `wanted`, and throws what the page says if that comes first. */
async function until(wanted: Locator): Promise<void> {
  const failed = header.and(page.locator('[data-status="error"]'));
  await wanted.or(failed).or(complaint).first().waitFor();
  if (await wanted.count()) return;
  const said = [await header.getAttribute("data-error-message"), ...(await complaint.allInnerTexts())];
  throw new Error(said.join(" ").trim());
}

async function call(): Promise<void> {
  await header.getByText("Tools", { exact: true }).click();
  const entry = page.getByRole("button", { name: tool, exact: true });
  await until(entry);
  await entry.click();
  await page.getByRole("textbox", { name: "text", exact: true }).fill(text);
  await page.getByRole("button", { name: "Execute Tool" }).click();
  const result = page.getByTestId("tools-screen").getByText(/receipt-/);
  await until(result);
  console.log(await result.first().innerText());
}

async function logOut(): Promise<void> {
  await header.getByRole("button", { name: "Clear OAuth" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Clear OAuth" }).click();
  await header.and(page.locator('[data-status="disconnected"]')).waitFor();
}

try {
  await page.setViewportSize({ width: 1400, height: 900 });
  const query = new URLSearchParams({ serverUrl, transport: "http", autoConnect: key, MCP_INSPECTOR_API_TOKEN: key });
  await page.goto(`http://127.0.0.1:${process.env.CLIENT_PORT}/?${query}`);
  await until(header.and(page.locator('[data-status="connected"]')));
  if (task === "call") await call();
  if (task === "logout") await logOut();
} catch (error) {
  console.error(String(error));
  process.exitCode = 1;
}
await browser.close();
