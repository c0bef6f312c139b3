//! Getting, keeping and giving up a login.

mod authorizer;
mod browser;
mod challenge;
mod code_flow;
pub mod desktop;
mod device_flow;
mod discovery;
mod dpop;
mod flows;
mod keyring;
mod login;
mod machine_flows;
mod registration;
pub mod store;
mod token_endpoint;
mod tokens;

pub use authorizer::Authorizer;
pub use browser::{Browser, Consent, Relay};
pub use challenge::Challenge;
pub use discovery::{AuthServer, Discovery};
pub use flows::{Flows, OAuthFlows};
pub use keyring::KeyringStore;
pub use login::Login;
pub use store::{FileStore, Removal, Store};
pub use token_endpoint::client_assertion;
pub use tokens::{Fields, Tokens};

use registration::{AuthMethod, Client};
use token_endpoint::Params;
