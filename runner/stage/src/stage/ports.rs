//! Binds the ports of a stage, each with its certificate and its name.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use authstage_certs::{Authority, Leaf};
use authstage_wire::proxy::Routes;
use authstage_wire::{Certificate, Listener, Network, TlsSettings};
use tokio::net::TcpListener;
use url::Url;

use super::error::StageError;

/// The host names behind the proxy: of the resource, the authorization server, the second
/// authorization server and the second resource.
pub const PROXIED_NAMES: [&str; 4] = [
    "mcp.authstage.test",
    "auth.authstage.test",
    "second-auth.authstage.test",
    "second-mcp.authstage.test",
];

/// Behind the proxy, the plain HTTP port also has this name, so that it can stand for a remote host.
const PLAIN_NAME: &str = "plain.authstage.test";

/// Where a stage listens, and how it is reached.
#[derive(Default)]
pub(super) struct Binding {
    pub tls: TlsSettings,
    pub network: Network,
    pub plain_http: bool,
    pub address: Option<IpAddr>,
    pub hostname: Option<String>,
    /// A URL whose host and port the resource takes, behind the proxy.
    pub fixed_url: Option<Url>,
    pub mcp_port: u16,
    pub as_port: u16,
    pub has_model: bool,
}

pub(super) struct Ports {
    pub mcp: Listener,
    pub auth: Listener,
    pub second_auth: Listener,
    pub second_mcp: Option<Listener>,
    /// `stranger` and `plain` keep their loopback names behind the proxy, so they can stand for a private address.
    pub stranger: Listener,
    pub plain: Listener,
    pub model: Option<Listener>,
    pub proxy: Option<(TcpListener, Routes)>,
    /// That of the certificate which has no flaw.
    pub public_key: Option<Vec<u8>>,
}

impl Binding {
    pub async fn bind(
        &self,
        authority: &Authority,
        has_second_host: bool,
    ) -> Result<Ports, StageError> {
        if self.plain_http && self.tls != TlsSettings::default() {
            return Err(StageError::Settings(
                "plain HTTP cannot present a bad certificate".into(),
            ));
        }
        let ip = self.address.unwrap_or(Ipv4Addr::LOCALHOST.into());
        let is_localhost = ip == Ipv4Addr::LOCALHOST || ip.is_unspecified();
        let hostname = match &self.hostname {
            Some(hostname) => hostname.clone(),
            None if is_localhost => "localhost".to_owned(),
            None => ip.to_string(),
        };
        let has_proxy = self.network.proxy || self.fixed_url.is_some();
        let [mcp, auth, second_auth, second_mcp] =
            PROXIED_NAMES.map(|name| has_proxy.then_some(name));
        let mcp = self.fixed_url.as_ref().and_then(Url::host_str).or(mcp);
        let proxied = [mcp, auth, second_auth, second_mcp].into_iter().flatten();
        let names = Vec::from_iter(proxied.map(String::from).chain([hostname.clone()]));
        for name in names
            .iter()
            .filter(|name| *name != "localhost" && !self.plain_http)
        {
            authority.check_covers(name)?;
        }
        let leaf = |certificate: Certificate| {
            let issue = || authority.leaf(&names, certificate.flaw());
            (!self.plain_http).then(issue).transpose()
        };
        let config = |leaf: &Option<Leaf>| leaf.as_ref().map(Leaf::server_config).transpose();
        let good_leaf = leaf(Certificate::Good)?;
        let good = config(&good_leaf)?;
        let presenting = |certificate| match certificate {
            Certificate::Good => Ok(good.clone()),
            bad => config(&leaf(bad)?),
        };
        let mut routes = Routes::new();
        let mut bind = async |port, proxied_name: Option<&str>, tls| {
            let address = SocketAddr::new(ip, port);
            let bound = Listener::bind(address, proxied_name.unwrap_or(&hostname), tls).await;
            let listener = bound.map_err(|reason| StageError::Listen { address, reason })?;
            let listener = listener.behind(&self.network);
            routes.extend(proxied_name.map(|name| (name.to_owned(), listener.address())));
            Ok::<_, StageError>(match proxied_name {
                Some(_) => listener.known_by_port(None),
                None => listener,
            })
        };
        let mut ports = Ports {
            mcp: bind(self.mcp_port, mcp, presenting(self.tls.resource)?).await?,
            auth: bind(self.as_port, auth, presenting(self.tls.auth)?).await?,
            second_auth: bind(0, second_auth, good.clone()).await?,
            second_mcp: match has_second_host {
                true => Some(bind(0, second_mcp, good.clone()).await?),
                false => None,
            },
            stranger: bind(0, None, good.clone()).await?,
            plain: bind(0, None, None).await?,
            model: match self.has_model {
                true => {
                    let mut cors = Network::default();
                    cors.cors = self.network.cors;
                    Some(bind(0, None, None).await?.behind(&cors))
                }
                false => None,
            },
            proxy: None,
            public_key: good_leaf.as_ref().map(Leaf::public_key),
        };
        if let Some(url) = &self.fixed_url {
            ports.mcp = ports.mcp.known_by_port(url.port());
        }
        if has_proxy {
            routes.insert(PLAIN_NAME.into(), ports.plain.address());
            let address = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
            let socket = TcpListener::bind(address).await;
            ports.proxy = Some((
                socket.map_err(|reason| StageError::Listen { address, reason })?,
                routes,
            ));
        }
        Ok(ports)
    }
}
