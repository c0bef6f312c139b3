// oidc-provider with one client-credentials client and opaque tokens, on the port given.
import Provider from "oidc-provider";

const port = Number(process.argv[2]);
const client = {
  client_id: "bench",
  client_secret: "bench-secret",
  grant_types: ["client_credentials"],
  redirect_uris: [],
  response_types: [],
};
const features = { clientCredentials: { enabled: true } };
new Provider(`http://127.0.0.1:${port}`, { clients: [client], features }).listen(port, "127.0.0.1");
