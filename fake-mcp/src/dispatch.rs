//! Hands each request to the metadata or to the transport.

use std::sync::atomic::Ordering;

use authstage_wire::{Change, Endpoint, Notes, Request, Response, Server};

use crate::legacy;
use crate::server::McpServer;
use crate::settings::Transport;
use crate::state::State;

impl Server for McpServer {
    fn routes(&self) -> Vec<(String, Endpoint)> {
        let messages = (self.settings.transport == Transport::HttpSse).then_some(legacy::MESSAGES);
        let endings = ["", "/"].into_iter().chain(messages);
        let mcp = endings.map(|ending| (format!("{}{ending}", self.settings.path), Endpoint::Mcp));
        // RFC 9728 §3.1 is read both ways on a path's final slash.
        let spellings = self
            .metadata_path
            .iter()
            .flat_map(|path| [Some(&**path), path.strip_suffix('/')]);
        let metadata = spellings
            .flatten()
            .map(|path| (path.into(), Endpoint::ResourceMetadata));
        metadata.chain(mcp).collect()
    }

    fn serve(&self, request: &Request, notes: &mut Notes) -> Response {
        let served = match (request.endpoint, self.settings.transport) {
            (Endpoint::ResourceMetadata, _) => Ok(self.metadata(request)),
            (Endpoint::Mcp, Transport::StreamableHttp) => self.streamable(request, notes),
            (Endpoint::Mcp, Transport::HttpSse) => self.legacy(request, notes),
            _ => Ok(Response::not_found()),
        };
        served.unwrap_or_else(|refusal| *refusal)
    }

    fn apply(&self, change: Change, _: &mut Notes) {
        match change {
            Change::EndSession => *self.state.lock() = State::default(),
            Change::MoveToSecondAs => self.has_moved.store(true, Ordering::SeqCst),
            _ => {}
        }
    }

    fn challenges(&self, request: &Request) -> Vec<String> {
        match request.endpoint {
            Endpoint::Mcp => self.challenges_for(request, Some(("invalid_token", None)), None),
            _ => Vec::new(),
        }
    }
}
