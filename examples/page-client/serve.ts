// Serves the page at every path: serve.ts PORT
import { createServer } from "node:http";
import { build } from "esbuild";

const entryPoints = [`${import.meta.dirname}/page.ts`];
const { outputFiles } = await build({ entryPoints, bundle: true, format: "esm", write: false });
const html = `<!doctype html>
<title>A client in a page</title>
<form>
  <label>Server <input name="server"></label>
  <label>Tool <input name="tool"></label>
  <label>Text <input name="text"></label>
  <button>Connect</button> <button>Call</button> <button>Forget</button>
</form>
<output></output>
<script type="module" src="/page.js"></script>`;

createServer((request, response) => {
  const isScript = request.url === "/page.js";
  response.setHeader("content-type", isScript ? "text/javascript" : "text/html");
  response.end(isScript ? outputFiles[0].contents : html);
}).listen(Number(process.argv[2]), "localhost");
