//! Sends the user to consent through a web application, which has the browser and the callback.

use tokio::sync::{mpsc, oneshot};
use url::Url;

use crate::{Error, Result};

/// A page to send the user to, and where to pass the authorization response.
pub struct Consent {
    pub page: Url,
    pub response: oneshot::Sender<Url>,
}

#[derive(Debug, Clone)]
pub struct Relay {
    pub redirect_uri: Url,
    pub consents: mpsc::UnboundedSender<Consent>,
}

impl Relay {
    pub async fn ask(&self, page: Url) -> Result<Url> {
        let (response, answer) = oneshot::channel();
        let _ = self.consents.send(Consent { page, response });
        answer
            .await
            .map_err(|_| Error::Local("the login was given up".into()))
    }
}
