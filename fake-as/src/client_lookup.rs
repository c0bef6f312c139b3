//! Finds the client of a request, and checks the request against what that client registered.

use std::sync::Arc;

use authstage_wire::{Deviation, Notes};

use crate::clients::{Client, check_redirect_uri, is_cimd_url};
use crate::refusal::Refusal;
use crate::server::AuthServer;

/// What is left of a loopback URI without its port, as it was written.
fn without_port(uri: &str) -> Option<(&str, &str)> {
    let hosts = ["http://127.0.0.1", "http://[::1]", "http://localhost"];
    let host = hosts.into_iter().find(|host| uri.starts_with(host))?;
    let mut rest = &uri[host.len()..];
    if let Some(port) = rest.strip_prefix(':') {
        rest = port.trim_start_matches(|c: char| c.is_ascii_digit());
    }
    (rest.is_empty() || rest.starts_with(['/', '?'])).then_some((host, rest))
}

impl AuthServer {
    pub(crate) fn client(&self, id: &str) -> Result<Arc<Client>, Refusal> {
        if let Some(client) = self
            .pre_registered
            .as_ref()
            .filter(|client| client.id == id)
        {
            return Ok(client.clone());
        }
        if self.settings.cimd && is_cimd_url(id) {
            let mut documents = self.settings.client_documents.iter();
            return Ok(Arc::new(
                match documents.find(|document| document["client_id"] == id) {
                    Some(document) => Client::from_document(document).map_err(Refusal::client)?,
                    None => Client {
                        id: id.to_owned(),
                        ..Client::default()
                    },
                },
            ));
        }
        let registered = self.store.lock().clients.get(id).cloned();
        registered.ok_or_else(|| Refusal::client("this server knows no such client id"))
    }

    /// Where to send the browser: exact matches only, but for the port of a loopback URI.
    pub(crate) fn redirect_uri(
        &self,
        client: &Client,
        asked: Option<&str>,
        notes: &mut Notes,
    ) -> Result<String, Refusal> {
        let registered = client.redirect_uris.as_deref();
        let asked = match (asked, registered) {
            (Some(asked), _) => asked,
            (None, Some([only])) => only,
            (None, _) => return Err(Refusal::request("`redirect_uri` is missing")),
        };
        check_redirect_uri(asked).map_err(Refusal::request)?;
        let portless = without_port(asked);
        match registered {
            None if portless.is_some() => {}
            Some(uris) if uris.iter().any(|uri| uri == asked) => {}
            Some(uris)
                if portless.is_some() && uris.iter().any(|uri| without_port(uri) == portless) =>
            {
                let detail = format!("{asked} was registered with another port");
                self.deviates(notes, Deviation::OtherPort, detail)?;
            }
            _ => {
                let detail = format!("the redirect URI {asked} is not registered for this client");
                return Err(Refusal::request(detail));
            }
        }
        Ok(asked.to_owned())
    }

    pub(crate) fn check_grant_type(
        &self,
        client: &Client,
        grant_type: &str,
        notes: &mut Notes,
    ) -> Result<(), Refusal> {
        match &client.grant_types {
            Some(listed) if !listed.iter().any(|listed| listed == grant_type) => {
                let detail = format!("the client's `grant_types` do not list {grant_type}");
                self.deviates(notes, Deviation::UnregisteredGrant, detail)
            }
            _ => Ok(()),
        }
    }
}
