//! The stage's other origins: a third party, an empty one, and one that several fakes share.

use std::sync::Arc;

use authstage_fake_mcp::McpServer;
use authstage_wire::{Change, Endpoint, Notes, Party, Request, Response, Server};
use serde_json::json;

const CLIENT_METADATA: &str = "/client-metadata.json";

/// The official conformance suite's client id, which serves where the stage has no HTTPS URL.
const UNHOSTED_CLIENT_ID: &str = "https://conformance-test.local/client-metadata.json";

/// A third party. It answers everything harmlessly, and hosts a client ID metadata document.
pub(super) struct Stranger {
    client_id: String,
}

impl Stranger {
    pub fn new(origin: &str) -> Self {
        let client_id = match origin.starts_with("https:") {
            true => format!("{origin}{CLIENT_METADATA}"),
            false => UNHOSTED_CLIENT_ID.to_owned(),
        };
        Self { client_id }
    }

    pub fn client_id(&self) -> &str {
        &self.client_id
    }
}

impl Server for Stranger {
    fn routes(&self) -> Vec<(String, Endpoint)> {
        vec![(CLIENT_METADATA.into(), Endpoint::ClientMetadata)]
    }

    fn serve(&self, request: &Request, _: &mut Notes) -> Response {
        if request.endpoint != Endpoint::ClientMetadata {
            return Response::text(404, "this origin is a stranger, and serves nothing");
        }
        let document = json!({
            "client_id": self.client_id,
            "client_name": "The client under test",
            "redirect_uris": ["http://127.0.0.1/callback", "http://localhost/callback"],
            "grant_types": ["authorization_code", "refresh_token"],
            "token_endpoint_auth_method": "none",
        });
        Response::json(200, &document)
    }
}

/// An origin on which every path is a 404.
pub(super) struct Vacant;

impl Server for Vacant {
    fn routes(&self) -> Vec<(String, Endpoint)> {
        Vec::new()
    }

    fn serve(&self, _: &Request, _: &mut Notes) -> Response {
        Response::not_found()
    }
}

/// The resource, and whichever servers share its origin.
pub(super) struct SharedOrigin {
    mcp: Arc<McpServer>,
    others: Vec<(Vec<String>, Arc<dyn Server>)>,
}

impl SharedOrigin {
    pub fn of(mcp: Arc<McpServer>) -> Self {
        Self {
            mcp,
            others: Vec::new(),
        }
    }

    /// Adds a server, which answers at those of its paths that the resource does not have.
    pub fn add(&mut self, server: Arc<dyn Server>) {
        let taken = self.mcp.routes();
        let paths = server.routes().into_iter().map(|(path, _)| path);
        let paths = paths.filter(|path| taken.iter().all(|(own, _)| own != path));
        self.others.push((paths.collect(), server));
    }

    fn owner(&self, request: &Request) -> &dyn Server {
        let is_owner = |paths: &[String]| paths.iter().any(|path| path == request.url.path());
        let other = self.others.iter().find(|(paths, _)| is_owner(paths));
        other.map_or(&*self.mcp as &dyn Server, |(_, server)| &**server)
    }
}

impl Server for SharedOrigin {
    fn routes(&self) -> Vec<(String, Endpoint)> {
        let others = self.others.iter().flat_map(|(_, server)| server.routes());
        self.mcp.routes().into_iter().chain(others).collect()
    }

    fn party(&self, endpoint: Endpoint) -> Option<Party> {
        let is_resource = matches!(
            endpoint,
            Endpoint::Mcp | Endpoint::ResourceMetadata | Endpoint::Unknown
        );
        (!is_resource).then_some(Party::As)
    }

    fn serve(&self, request: &Request, notes: &mut Notes) -> Response {
        self.owner(request).serve(request, notes)
    }

    fn apply(&self, change: Change, notes: &mut Notes) {
        for (_, server) in &self.others {
            server.apply(change, notes);
        }
        self.mcp.apply(change, notes);
    }

    fn challenges(&self, request: &Request) -> Vec<String> {
        self.owner(request).challenges(request)
    }
}
