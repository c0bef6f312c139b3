//! Puts the fakes on their ports.

use std::net::IpAddr;
use std::sync::{Arc, OnceLock};

use authstage_certs::Authority;
use authstage_fake_as::{self as fake_as, AuthServer, Dpop, Place, Signing, TokenShape};
use authstage_fake_mcp::{self as fake_mcp, McpServer, Trusted};
use authstage_fake_model::Model;
use authstage_judge::Secrets;
use authstage_scenarios::model::{Second, Sharing};
use authstage_wire::{Listener, Network, Observer, Party, Server, TlsSettings, Wire, proxy};
use url::Url;

use super::credentials;
use super::error::StageError;
use super::origins::{SharedOrigin, Stranger, Vacant};
use super::ports::Binding;
use super::running::{Parts, Stage};

impl Stage {
    /// Starts a stage on which nothing is wrong.
    pub async fn start() -> Result<Self, StageError> {
        Self::builder().start().await
    }

    /// Describes a stage to start.
    pub fn builder() -> StageBuilder {
        StageBuilder::default()
    }
}

/// The settings of a [`Stage`]. Every one has a default.
#[derive(Default)]
#[must_use]
pub struct StageBuilder {
    auth: fake_as::Settings,
    mcp: fake_mcp::Settings,
    tokens: TokenShape,
    second: Option<Second>,
    binding: Binding,
    authority: Option<Arc<Authority>>,
    seed: u64,
    observer: Option<Arc<dyn Observer>>,
}

impl StageBuilder {
    /// How the authorization server behaves.
    pub fn auth(self, auth: fake_as::Settings) -> Self {
        Self { auth, ..self }
    }

    /// How the MCP resource behaves.
    pub fn mcp(self, mcp: fake_mcp::Settings) -> Self {
        Self { mcp, ..self }
    }

    /// Which certificates the two servers present.
    pub fn tls(mut self, tls: TlsSettings) -> Self {
        self.binding.tls = tls;
        self
    }

    /// What stands between a client and the servers.
    pub fn network(mut self, network: Network) -> Self {
        self.binding.network = network;
        self
    }

    /// What codes and tokens look like.
    pub fn tokens(self, tokens: TokenShape) -> Self {
        Self { tokens, ..self }
    }

    /// Adds a second resource, as `[second]` does in a scenario.
    pub fn second(self, second: Option<Second>) -> Self {
        Self { second, ..self }
    }

    /// Puts the stage behind its proxy, with the resource at this URL's host and port.
    pub fn fixed_url(mut self, url: Option<Url>) -> Self {
        self.binding.fixed_url = url;
        self
    }

    /// The CA to use, in place of a new one.
    pub fn authority(mut self, authority: Arc<Authority>) -> Self {
        self.authority = Some(authority);
        self
    }

    /// Serves HTTP with no TLS.
    pub fn plain_http(mut self, plain_http: bool) -> Self {
        self.binding.plain_http = plain_http;
        self
    }

    /// Varies the paths of the endpoints. Secrets never come from it.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Who is told of each request, and kills the client when a fault says to.
    pub fn observer(mut self, observer: Arc<dyn Observer>) -> Self {
        self.observer = Some(observer);
        self
    }

    /// The address to listen on, in place of 127.0.0.1.
    pub fn bind(mut self, address: IpAddr) -> Self {
        self.binding.address = Some(address);
        self
    }

    /// The host in every URL and certificate, in place of `localhost`.
    pub fn hostname(mut self, hostname: impl Into<String>) -> Self {
        self.binding.hostname = Some(hostname.into());
        self
    }

    /// The resource's port. 0, the default, takes a free one.
    pub fn mcp_port(mut self, mcp_port: u16) -> Self {
        self.binding.mcp_port = mcp_port;
        self
    }

    /// The authorization server's port. 0, the default, takes a free one.
    pub fn as_port(mut self, as_port: u16) -> Self {
        self.binding.as_port = as_port;
        self
    }

    /// Adds the scripted model, over plain HTTP.
    pub fn model(mut self, has_model: bool) -> Self {
        self.binding.has_model = has_model;
        self
    }

    /// Starts the stage on the current Tokio runtime.
    pub async fn start(self) -> Result<Stage, StageError> {
        let authority = match &self.authority {
            Some(authority) => authority.clone(),
            None => Arc::new(Authority::generate()?),
        };
        let has_second_host = self
            .second
            .as_ref()
            .is_some_and(|second| second.host == Sharing::Other);
        let at = self.binding.bind(&authority, has_second_host).await?;
        let wire = Wire::default();
        let resource = self.mcp.resource_id(at.mcp.origin());
        let second_origin = at.second_mcp.as_ref().unwrap_or(&at.mcp).origin();
        let second_settings = Second::settings(&self.mcp);
        let second_resource = self
            .second
            .as_ref()
            .map(|_| second_settings.resource_id(second_origin));

        let auth_server = |settings, at: &Listener, seed| {
            let mut place = Place::at(at.origin());
            place.seed = seed;
            place.resource = Some(resource.clone());
            place.resource_scopes = self.mcp.known_scopes();
            place.second_resource = second_resource.clone();
            place.id_jag_client_id = self
                .auth
                .pre_registered
                .as_ref()
                .map(|client| client.id.clone());
            place.tokens = self.tokens.clone();
            AuthServer::new(&wire, settings, place).map_err(StageError::Settings)
        };
        let at_issuer = if self.auth.on_resource_origin {
            &at.mcp
        } else {
            &at.auth
        };
        let auth = auth_server(self.auth.clone(), at_issuer, self.seed)?;
        let second_auth = auth_server(
            credentials::second_server(&self.auth),
            &at.second_auth,
            !self.seed,
        )?;
        auth.trust(second_auth.clone());
        if self.auth.signing == Signing::Rs256 {
            for server in [auth.clone(), second_auth.clone()] {
                let _ = tokio::task::spawn_blocking(move || server.make_key()).await;
            }
        }

        let trusted = [&auth, &second_auth].map(|server| {
            let mut trusted = Trusted::new(server.issuer(), server.clone());
            trusted.dpop = self.auth.dpop != Dpop::Off;
            trusted
        });
        let mcp = McpServer::new(self.mcp, at.mcp.origin(), trusted.to_vec())
            .map_err(StageError::Settings)?;
        let mut second_mcp = None;
        if let Some((second, identifier)) = self.second.zip(second_resource) {
            let issuer = trusted[usize::from(second.issuer == Sharing::Other)].clone();
            wire.set_placeholder("issuer_of_second", &issuer.issuer);
            let server = McpServer::new(second_settings, second_origin, vec![issuer])
                .map_err(StageError::Settings)?;
            wire.set_placeholder("second_url", server.url());
            server.set_other_resource(&resource);
            mcp.set_other_resource(&identifier);
            second_mcp = Some(server);
        }

        let stranger = Stranger::new(at.stranger.origin());
        for (name, value) in [
            ("url", mcp.url()),
            ("origin", at.mcp.origin()),
            ("resource", &resource),
            ("resource_metadata", &mcp.metadata_url().unwrap_or_default()),
            ("issuer", auth.issuer()),
            ("issuer_origin", at_issuer.origin()),
            ("authorization_endpoint", &auth.authorization_endpoint()),
            ("token_endpoint", &auth.token_endpoint()),
            (
                "token_endpoint_by_ip",
                &auth
                    .token_endpoint()
                    .replacen("//localhost:", "//127.0.0.1:", 1),
            ),
            ("second_issuer", second_auth.issuer()),
            ("stranger", at.stranger.origin()),
            ("plain_origin", at.plain.origin()),
        ] {
            wire.set_placeholder(name, value);
        }
        wire.set_observer(self.observer);
        let client_metadata_url = stranger.client_id().to_owned();
        let credentials =
            credentials::for_client(&auth, &second_auth).map_err(StageError::Settings)?;

        let mut sites: Vec<(_, _, Arc<dyn Server>)> = vec![
            // The plain origin serves nothing. It counts as the authorization server's, so that a
            // secret which is sent there has not leaked to a stranger.
            (at.plain, Party::As, Arc::new(Vacant)),
            (at.second_auth, Party::SecondAs, second_auth.clone()),
            (at.stranger, Party::Stranger, Arc::new(stranger)),
        ];
        let mut shared = SharedOrigin::of(mcp.clone());
        match self.auth.on_resource_origin {
            true => shared.add(auth.clone()),
            false => sites.push((at.auth, Party::As, auth.clone())),
        }
        match (second_mcp.clone(), at.second_mcp) {
            (Some(server), Some(at)) => sites.push((at, Party::Resource, server)),
            (Some(server), None) => shared.add(server),
            (None, _) => {}
        }
        sites.push((at.mcp, Party::Resource, Arc::new(shared)));

        let origins = sites
            .iter()
            .filter_map(|(at, ..)| Url::parse(at.origin()).ok())
            .collect();
        let mut listening = Vec::from_iter(
            sites
                .into_iter()
                .map(|(at, party, server)| at.serve(&wire, party, server)),
        );
        let model_url = at.model.as_ref().map(|at| at.origin().to_owned());
        listening.extend(at.model.map(|at| {
            let ledger = wire.ledger().clone();
            let redact = move |text: &str| Secrets::of(&ledger).redact(text).to_string();
            let model = Model::new(&wire, fake_mcp::TOOL_DESCRIPTION, redact);
            at.serve(&wire, Party::Model, Arc::new(model))
        }));
        let proxy_address = at
            .proxy
            .as_ref()
            .and_then(|(socket, _)| socket.local_addr().ok());
        let routes = at.proxy.iter().flat_map(|(_, routes)| routes.keys());
        let proxied_names = routes.cloned().collect();
        listening.extend(
            at.proxy
                .map(|(socket, routes)| proxy::serve(socket, routes, wire.journal())),
        );
        Ok(Stage(Arc::new(Parts {
            origins,
            listening,
            proxy_url: proxy_address.map(|address| format!("http://{address}")),
            proxied_names,
            model_url,
            public_key: at.public_key,
            wire,
            authority,
            auth,
            second_auth,
            mcp,
            second_mcp,
            client_metadata_url,
            credentials,
            browser: OnceLock::new(),
        })))
    }
}
