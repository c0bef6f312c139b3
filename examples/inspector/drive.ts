// Does what a user of the Inspector does: drive.ts BROWSER_URL SERVER_URL login|logout|call TOOL TEXT
import { chromium, type Locator } from "playwright-core";

const [browserUrl, serverUrl, task, tool, text] = process.argv.slice(2);
const key = process.env.MCP_INSPECTOR_API_TOKEN ?? "";
const browser = await chromium.connectOverCDP(browserUrl);
const [page] = browser.contexts()[0].pages();
// Authstage ends a step that takes too long, and knows how loaded the machine is.
page.setDefaultTimeout(0);

const header = page.getByTestId("connection-status");
const connected = header.and(page.locator('[data-status="connected"]'));
const complaint = page.getByRole("alert").filter({ hasText: /fail|error|denied|cannot|could not|required|reject/i });

/** Waits for `wanted`, and throws what the page says if that comes first. */
async function until(wanted: Locator): Promise<void> {
  const failed = header.and(page.locator('[data-status="error"]'));
  await wanted.or(failed).or(complaint).first().waitFor();
  if (await wanted.count()) return;
  const said = [await header.getAttribute("data-error-message"), ...(await complaint.allInnerTexts())];
  throw new Error(said.join(" ").trim());
}

async function call(mayRetry = true): Promise<void> {
  await until(connected);
  await header.getByText("Tools", { exact: true }).click();
  const entry = page.getByRole("button", { name: tool, exact: true });
  await until(entry);
  await entry.click();
  await page.getByRole("textbox", { name: "text", exact: true }).fill(text);
  await page.getByRole("button", { name: "Execute Tool" }).click();
  const result = page.getByTestId("tools-screen").getByText(/receipt-/);
  const stepUp = page.getByRole("dialog").getByRole("button", { name: "Authorize", exact: true });
  await until(result.or(stepUp));
  if (await result.count()) return console.log(await result.first().innerText());
  // The page leaves for the authorization server, and on its return asks the user to try again.
  const returned = page.waitForEvent("load");
  await stepUp.click();
  await returned;
  if (!mayRetry) throw new Error("The tool was refused again after more scopes were authorized");
  await call(false);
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
  await until(connected);
  if (task === "call") await call();
  if (task === "logout") await logOut();
} catch (error) {
  console.error(String(error));
  process.exitCode = 1;
}
await browser.close();
