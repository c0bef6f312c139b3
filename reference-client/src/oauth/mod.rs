//! Getting, keeping and giving up a login.

mod authorizer;
mod browser;
mod callback;
mod challenge;
mod code_flow;
mod device_flow;
mod discovery;
mod dpop;
mod login;
mod machine_flows;
mod registration;
mod relay;
mod store;
mod token_endpoint;
mod tokens;

pub use authorizer::Authorizer;
pub use challenge::Challenge;
pub use discovery::{AuthServer, Discovery};
pub use login::{Context, Login};
pub use registration::{AuthMethod, Client};
pub use relay::{Consent, Relay};
pub use store::Store;
pub use token_endpoint::{Params, TokenEndpoint};
pub use tokens::{Fields, Tokens};
