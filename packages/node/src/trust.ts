import tls from "node:tls";

const authorities = new Set<string>();
const plain = tls.createSecureContext;

function withAuthorities(options?: tls.SecureContextOptions): tls.SecureContext {
  const made = plain(options);
  // A client that names its own roots means those alone.
  if (!options?.ca) for (const pem of authorities) made.context.addCACert(pem);
  return made;
}

/**
 * Has `fetch` and `node:https` in this thread trust a CA, until the result is called.
 * NODE_EXTRA_CA_CERTS is read only at start, and Node 20 has no call for this.
 */
export function trust(pem: string): () => void {
  authorities.add(pem);
  tls.createSecureContext = withAuthorities;
  return () => {
    if (authorities.delete(pem) && authorities.size === 0) tls.createSecureContext = plain;
  };
}
