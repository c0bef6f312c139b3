// Serves oidc-provider on a free port, for the resources given, and prints its issuer.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import Provider from "oidc-provider";
import { configuration } from "./configuration.mts";
import { consentAtOnce } from "./consent.mts";
import { addControls } from "./control.mts";

// The provider's notices would get in the way of the one line on stdout.
console.info = console.error;

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
const provider = new Provider(issuer, configuration(process.argv.slice(2)));
provider.on("server_error", (_context, error) => console.error(error));
consentAtOnce(provider);
addControls(provider);
server.on("request", provider.callback());
console.log(JSON.stringify({ issuer }));
