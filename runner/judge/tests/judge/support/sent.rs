//! One request, and what the stage made of it.

use authstage_wire::{
    Actor, Effect, Endpoint, GrantId, Party, Reply, Request, RequestId, SecretId, SecretKind,
    Standing,
};
use http::{HeaderMap, Method};
use serde_json::{Value, json};
use url::Url;
use url::form_urlencoded::Serializer;

use super::{secret, value};

#[derive(Clone)]
pub struct Sent {
    pub(super) actor: Actor,
    pub(super) request: Request,
    pub(super) effects: Vec<Effect>,
    pub(super) reply: Reply,
    pub(super) is_faulted: bool,
    pub(super) is_delivered: bool,
}

impl Sent {
    pub(super) fn new(method: Method, endpoint: Endpoint) -> Self {
        let (party, host) = match endpoint {
            Endpoint::Mcp | Endpoint::ResourceMetadata => (Party::Resource, "mcp.test"),
            _ => (Party::As, "as.test"),
        };
        let request = Request {
            sender: None,
            id: RequestId(0),
            party,
            endpoint,
            method,
            url: Url::parse(&format!("https://{host}/{endpoint}")).unwrap(),
            headers: HeaderMap::new(),
            body: Default::default(),
            params: Vec::new(),
            json: None,
            presented: Vec::new(),
            bearer: None,
        };
        let reply = Reply {
            status: 200,
            headers: HeaderMap::new(),
            body: Default::default(),
        };
        Self {
            actor: Actor::Client,
            request,
            effects: Vec::new(),
            reply,
            is_faulted: false,
            is_delivered: true,
        }
    }

    pub fn by(mut self, actor: Actor) -> Self {
        self.actor = actor;
        self
    }

    pub fn method(mut self, method: &str) -> Self {
        self.request.method = method.parse().unwrap();
        self
    }

    pub fn to(mut self, party: Party) -> Self {
        self.request.party = party;
        self
    }

    pub fn at(mut self, url: &str) -> Self {
        self.request.url = Url::parse(url).unwrap();
        self
    }

    /// Sets a parameter, in the query of a GET or else in the form. An empty one counts as absent.
    pub fn param(mut self, name: &str, value: &str) -> Self {
        let request = &mut self.request;
        request.params.retain(|(known, _)| known != name);
        request.params.push((name.into(), value.into()));
        let mut form = Serializer::new(String::new());
        let form = form.extend_pairs(&request.params).finish();
        match request.method {
            Method::GET => request.url.set_query(Some(&form)),
            _ => {
                request.body = form.into();
                return self.header("content-type", authstage_wire::FORM);
            }
        }
        self
    }

    pub fn presents(mut self, name: &str, secret: SecretId) -> Self {
        self.request.presented.push(secret);
        self.param(name, &value(secret))
    }

    pub fn bearer(mut self, number: u32) -> Self {
        let token = secret(SecretKind::AccessToken, number);
        self.request.presented.push(token);
        self.request.bearer = Some(token);
        self.header("authorization", &format!("Bearer {}", value(token)))
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.request.headers.insert(name, value.parse().unwrap());
        self
    }

    pub fn body(mut self, body: String) -> Self {
        self.request.json = serde_json::from_str(&body).ok();
        self.request.body = body.into();
        self.header("content-type", "application/json")
    }

    pub fn effect(mut self, effect: Effect) -> Self {
        self.effects.push(effect);
        self
    }

    pub fn issues(self, kind: SecretKind, number: u32) -> Self {
        self.effect(Effect::Issued {
            secret: secret(kind, number),
            grant: GrantId(1),
            parent: None,
        })
    }

    /// What it issues is of this grant.
    pub fn in_grant(mut self, number: u32) -> Self {
        for effect in &mut self.effects {
            if let Effect::Issued { grant, .. } = effect {
                *grant = GrantId(number);
            }
        }
        self
    }

    /// The reply has an access token and a refresh token of this number.
    pub fn gives(self, number: u32) -> Self {
        let (access, refresh) = (SecretKind::AccessToken, SecretKind::RefreshToken);
        let tokens = json!({
            "access_token": value(secret(access, number)),
            "refresh_token": value(secret(refresh, number)),
        });
        let issued = self.issues(access, number).issues(refresh, number);
        issued.reply(tokens)
    }

    pub fn gives_no_refresh_token(mut self, number: u32) -> Self {
        self.effects.clear();
        let token = value(secret(SecretKind::AccessToken, number));
        let issued = self.issues(SecretKind::AccessToken, number);
        issued.reply(json!({ "access_token": token }))
    }

    pub fn reply(mut self, json: Value) -> Self {
        self.reply.body = json.to_string().into();
        self
    }

    pub fn reply_header(mut self, name: &'static str, value: &str) -> Self {
        self.reply.headers.insert(name, value.parse().unwrap());
        self
    }

    /// The browser is sent to the callback with this query.
    pub fn redirects(mut self, query: &str) -> Self {
        self.reply.status = 302;
        let code = if self.effects.is_empty() {
            ""
        } else {
            "&code=1"
        };
        self.reply_header(
            "location",
            &format!("http://client.test/callback?{query}{code}"),
        )
    }

    /// The server itself turns it down, and so does none of the work.
    pub fn refused(mut self, status: u16, error: &str) -> Self {
        self.reply.status = status;
        self.effects = vec![Effect::Refused {
            error: error.into(),
            detail: "it will not do".into(),
            missing_scope: None,
        }];
        self.reply(json!({ "error": error }))
    }

    /// The resource finds that the bearer token has run out.
    pub fn expired(self) -> Self {
        let presented = Effect::Presented {
            secret: self.request.bearer.unwrap(),
            standing: Standing::Expired,
        };
        self.refused(401, "invalid_token").effect(presented)
    }

    /// A fault fires on it, and the server still does its work.
    pub fn faulted(mut self) -> Self {
        self.is_faulted = true;
        self
    }

    /// A fault answers in the server's place.
    pub fn scripted(mut self, status: u16) -> Self {
        self.effects.clear();
        self.reply.status = status;
        self.faulted().reply(json!({}))
    }

    /// A fault cuts the reply's body short.
    pub fn truncated(mut self) -> Self {
        self.reply.body.truncate(5);
        self.faulted()
    }

    /// The connection is gone before the reply is written.
    pub fn undelivered(mut self) -> Self {
        self.is_delivered = false;
        self
    }
}
