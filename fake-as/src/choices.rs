//! The values that the settings choose among.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Declares an enum that is a setting's value.
macro_rules! choice {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "kebab-case")]
        #[non_exhaustive]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }
    };
}

choice! {
    /// The life of refresh tokens.
    Refresh {
        /// Each refresh replaces the refresh token.
        Rotate,
        /// None is ever issued.
        None,
        /// Each refresh returns the same one.
        Fixed,
        /// The first one stays good, and refresh replies leave it out.
        Omit,
    }
}

choice! {
    /// The answer to a rotated refresh token.
    Reuse {
        /// Refuses it, and revokes the whole grant.
        Revoke,
        /// Refuses it, and leaves the grant alone.
        Refuse,
        /// For `grace` seconds the previous token gets the same pair again; after that, `revoke`.
        GraceSame,
        /// For `grace` seconds the previous token gets a new pair; after that, `revoke`.
        GraceNew,
        /// Until its successor is used, it gets a new pair that replaces the successor; then `refuse`.
        UntilSuccessorUsed,
    }
}

choice! {
    /// The form of an access token.
    AccessToken {
        Opaque,
        /// An RFC 9068 JWT.
        Jwt,
    }
}

choice! {
    /// A JWT signature algorithm.
    Signing {
        Es256,
        Rs256,
    }
}

choice! {
    /// The encoding of token replies.
    TokenFormat {
        Json,
        /// A form, unless the request's Accept header names JSON.
        FormUnlessAsked,
    }
}

choice! {
    /// The user's answer to an authorization request.
    Consent {
        Approve,
        Deny,
        /// A page asks, and the request waits for its answer.
        Manual,
    }
}

choice! {
    /// A way for a client to authenticate at the token endpoint.
    AuthMethod {
        None,
        /// `client_secret_basic`.
        Basic,
        /// `client_secret_post`.
        Post,
        PrivateKeyJwt,
    }
}

choice! {
    /// A way to get a first token.
    GrantType {
        AuthorizationCode,
        ClientCredentials,
        /// RFC 7523, with an assertion from the identity provider.
        JwtBearer,
        /// RFC 8693, with a token from the identity provider.
        TokenExchange,
        /// RFC 8628.
        Device,
    }
}

choice! {
    /// Support for RFC 9449. To require it, add `no-dpop` to `refuse`.
    Dpop {
        Off,
        On,
        /// The token endpoint and the resource each demand a nonce in every proof.
        Nonce,
    }
}

choice! {
    /// A well-known place for the metadata.
    MetadataLocation {
        /// `/.well-known/oauth-authorization-server`, then the issuer's path.
        Oauth,
        /// `/.well-known/openid-configuration`, then the issuer's path.
        Oidc,
        /// The issuer's path, then `/.well-known/openid-configuration`.
        OidcAppended,
    }
}

choice! {
    /// The `iss` parameter of authorization responses.
    Iss {
        /// Neither promised nor sent.
        None,
        /// Promised in the metadata, and sent.
        Advertised,
        /// Sent, but not promised.
        Unadvertised,
    }
}

impl AuthMethod {
    /// The name in metadata and registrations.
    pub fn wire_name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Basic => "client_secret_basic",
            Self::Post => "client_secret_post",
            Self::PrivateKeyJwt => "private_key_jwt",
        }
    }

    pub(crate) fn uses_secret(self) -> bool {
        matches!(self, Self::Basic | Self::Post)
    }
}

impl GrantType {
    /// The value of `grant_type`.
    pub fn wire_name(self) -> &'static str {
        match self {
            Self::AuthorizationCode => "authorization_code",
            Self::ClientCredentials => "client_credentials",
            Self::JwtBearer => "urn:ietf:params:oauth:grant-type:jwt-bearer",
            Self::TokenExchange => "urn:ietf:params:oauth:grant-type:token-exchange",
            Self::Device => "urn:ietf:params:oauth:grant-type:device_code",
        }
    }
}
