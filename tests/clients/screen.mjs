// A full-screen program in front of the reference client. It redraws all the time, places each word
// by moving the cursor, and takes keys that come at once for a paste.
import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";

const [scenario, style] = process.argv.slice(2);
let [message, typed, frame] = ["Starting", "", 0];

function draw() {
  const words = `${message} ${"|/-"[frame++ % 3]}`.split(" ").join("\x1b[1C");
  process.stdout.write(`\x1b[H\x1b[K${words}${"\r\n\x1b[K".repeat(30)}`);
}

function token() {
  const folder = `${process.env.HOME}/.refhost/oauth`;
  const file = readdirSync(folder).find((name) => name.endsWith(".json"));
  return JSON.parse(readFileSync(`${folder}/${file}`)).tokens.access_token;
}

function logIn() {
  message = "Working";
  execFile(scenario, ["reference", "mcp", "login", "stage"], (error) => {
    if (style === "flashes") process.stdout.write(`\x1b[H${token()}`);
    message = error ? "Login failed" : "Logged in";
  });
}

process.stdin.setRawMode(true).setEncoding("utf8").on("data", (keys) => {
  if (/^\x1b\[\d+;\d+R$/.test(keys)) setTimeout(() => (message = "Type a command"), 300);
  else if (message === "Go on? y/n" && keys === "y") logIn();
  else if (message !== "Type a command") message = "That went to the model";
  else if (keys !== "\r") typed += keys;
  else message = typed === "/auth stage" ? "Go on? y/n" : `No such command: ${typed}`;
});
process.stdout.write("\x1b[?1049h\x1b[6n");
setInterval(draw, 40);
