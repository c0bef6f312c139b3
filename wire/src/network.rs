//! What stands between a client and the servers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The way to the servers. By default it is direct, over HTTP/1.1.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[serde(expecting = "a table such as { proxy = true }")]
#[non_exhaustive]
pub struct Network {
    /// The servers have `.test` names that only the stage's own HTTP proxy knows.
    pub proxy: bool,
    /// With `proxy`: the client is told of it only by the usual `*_PROXY` variables, and not by the switches of Node and Java. A client with a fixed URL still gets those.
    pub proxy_variables_only: bool,
    /// Replies come in gzip or deflate if the request offers that. Event streams never do.
    pub compression: bool,
    /// A firewall answers 403 to a request that has no User-Agent, or that of Python's urllib.
    pub firewall: bool,
    /// HTTP/2 is on offer beside HTTP/1.1.
    pub http2: bool,
    /// Pages on `localhost` or a loopback address may read the replies. If it is not given, it is on under `serve` and `exec` only.
    pub cors: Option<bool>,
}
