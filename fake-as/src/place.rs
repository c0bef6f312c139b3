//! What a server must know of its surroundings.

use crate::token_shape::TokenShape;

/// What a server must know besides the `[as]` table. Start from [`Place::at`], and set the fields you need.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Place {
    /// The scheme, host and port, with no final slash.
    pub origin: String,
    /// Varies the paths of the endpoints.
    pub seed: u64,
    /// The resource identifier that clients should ask for. With none, any is taken.
    pub resource: Option<String>,
    /// The scopes of that resource, which are known whether or not the metadata lists them.
    pub resource_scopes: Vec<String>,
    /// The identifier of another resource that tokens are issued for.
    pub second_resource: Option<String>,
    /// For a server that acts as an identity provider: the `client_id` to put in an ID-JAG, which is
    /// the client's id at the server that redeems it.
    pub id_jag_client_id: Option<String>,
    /// What codes and opaque tokens look like.
    pub tokens: TokenShape,
}

impl Place {
    /// A server at `origin` that is tied to no resource.
    pub fn at(origin: &str) -> Self {
        Self {
            origin: origin.to_owned(),
            ..Self::default()
        }
    }
}
