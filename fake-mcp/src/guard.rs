//! Who may come in: the metadata, the challenges, and the checks on origin, token and scope.

use authstage_wire::{
    Access, Denial, Effect, Notes, Request, Response, error_description, header_value, is_loopback,
};
use serde_json::json;
use url::Url;

use crate::rpc::{Outcome, messages};
use crate::server::McpServer;
use crate::settings::Protects;

/// A bearer error code, with its detail if there is one.
type Problem<'a> = (&'a str, Option<&'a str>);

impl McpServer {
    /// RFC 9728.
    pub(crate) fn metadata(&self, request: &Request) -> Response {
        if request.method != "GET" && request.method != "HEAD" {
            return Response::only("GET");
        }
        let trusted = self.trusted();
        let mut document = json!({
            "resource": self.settings.resource_id(&self.origin),
            "authorization_servers": [trusted.issuer],
            "bearer_methods_supported": ["header"],
        });
        if !self.settings.scopes.is_empty() {
            document["scopes_supported"] = json!(self.settings.scopes);
        }
        if trusted.dpop {
            document["dpop_signing_alg_values_supported"] = json!(["ES256", "RS256"]);
        }
        Response::json(200, &document).with_static("cache-control", "no-store")
    }

    /// Lets a request in, and says whether it had a good token or needed none.
    pub(crate) fn admit(&self, request: &Request, notes: &mut Notes) -> Outcome<bool> {
        self.check_origin(request, notes)?;
        let calls_tool = messages(request)
            .iter()
            .any(|message| message["method"] == "tools/call");
        let refuse = |status, error: &str, detail: &str, notes: &mut Notes| {
            self.refuse_token(request, status, error, detail, notes)
        };
        Err(Box::new(
            match self.trusted().checker.check(request, notes) {
                Ok(access) if self.is_audience(&access) => {
                    return self
                        .check_scopes(request, &access, calls_tool, notes)
                        .map(|()| true);
                }
                Ok(_) => refuse(
                    401,
                    "invalid_token",
                    "the access token is for another resource",
                    notes,
                ),
                Err(Denial::Missing)
                    if self.settings.protects == Protects::ToolCalls && !calls_tool =>
                {
                    return Ok(false);
                }
                Err(Denial::Missing) => self.challenge(request, 401, None, None),
                Err(Denial::Malformed(detail)) => refuse(400, "invalid_request", &detail, notes),
                Err(Denial::Invalid(detail)) => refuse(401, "invalid_token", &detail, notes),
                Err(Denial::BadProof(detail)) => refuse(401, "invalid_dpop_proof", &detail, notes),
                Err(Denial::UseNonce(nonce)) => {
                    let detail = "the DPoP proof must carry the server's nonce";
                    refuse(401, "use_dpop_nonce", detail, notes).with("dpop-nonce", &nonce)
                }
            },
        ))
    }

    pub(crate) fn refuse_token(
        &self,
        request: &Request,
        status: u16,
        error: &str,
        detail: &str,
        notes: &mut Notes,
    ) -> Response {
        notes.refuse(error, detail);
        self.challenge(request, status, Some((error, Some(detail))), None)
    }

    /// Guards against DNS rebinding: a web page elsewhere must not reach a local server.
    fn check_origin(&self, request: &Request, notes: &mut Notes) -> Outcome<()> {
        let is_ours =
            |origin| origin == self.origin || Url::parse(origin).is_ok_and(|url| is_loopback(&url));
        if request.header("origin").is_none_or(is_ours) {
            return Ok(());
        }
        let detail = "the Origin header names another site";
        notes.refuse("forbidden_origin", detail);
        Err(Box::new(Response::text(403, detail)))
    }

    /// A token may name any identifier on this origin, except that of the other resource. It is the
    /// authorization server that records an identifier which is not exact.
    fn is_audience(&self, access: &Access) -> bool {
        access.audience.as_deref().is_none_or(|audience| {
            let origin = |url| Url::parse(url).map(|url| url.origin());
            let is_for_other = self
                .other_resource
                .get()
                .is_some_and(|other| other == audience.trim_end_matches('/'));
            audience == self.url || (origin(audience) == origin(&self.origin) && !is_for_other)
        })
    }

    fn check_scopes(
        &self,
        request: &Request,
        access: &Access,
        calls_tool: bool,
        notes: &mut Notes,
    ) -> Outcome<()> {
        let for_call = self.settings.call_scopes.iter().filter(|_| calls_tool);
        let needed = self.settings.required_scopes.iter().chain(for_call);
        let lacks = |scope: &&String| !access.scopes.contains(scope);
        let Some(lacking) = needed.clone().find(lacks) else {
            return Ok(());
        };
        let named = needed.filter(|scope| !self.settings.names_only_missing_scopes || lacks(scope));
        let named: Vec<_> = named.cloned().collect();
        let detail = format!("the access token lacks the scope {lacking}");
        notes.effect(Effect::Refused {
            error: "insufficient_scope".into(),
            detail: detail.clone(),
            missing_scope: Some(lacking.clone()),
        });
        let problem = Some(("insufficient_scope", Some(detail.as_str())));
        Err(Box::new(self.challenge(
            request,
            403,
            problem,
            Some(&named),
        )))
    }

    fn challenge(
        &self,
        request: &Request,
        status: u16,
        problem: Option<Problem>,
        scopes: Option<&[String]>,
    ) -> Response {
        let (error, detail) = problem.unwrap_or(("unauthorized", None));
        let description =
            error_description(detail.unwrap_or("this resource needs an access token"));
        let mut response = Response::json(
            status,
            &json!({ "error": error, "error_description": description }),
        );
        for challenge in self.challenges_for(request, problem, scopes) {
            response
                .headers
                .append("www-authenticate", header_value(&challenge));
        }
        response
    }

    /// The scheme that the request used comes first, and only it carries the error.
    pub(crate) fn challenges_for(
        &self,
        request: &Request,
        problem: Option<Problem>,
        scopes: Option<&[String]>,
    ) -> Vec<String> {
        let scopes = scopes.unwrap_or(&self.settings.challenge_scopes);
        let metadata = self
            .metadata_url()
            .filter(|_| self.settings.metadata_in_challenge);
        let spell = |scheme: &str, problem: Option<Problem>| {
            let params = [
                ("error", problem.map(|(error, _)| error.to_owned())),
                (
                    "error_description",
                    problem
                        .and_then(|(_, detail)| detail)
                        .map(error_description),
                ),
                ("resource_metadata", metadata.clone()),
                ("scope", (!scopes.is_empty()).then(|| scopes.join(" "))),
                ("algs", (scheme == "DPoP").then(|| "ES256 RS256".to_owned())),
                ("realm", metadata.is_none().then(|| "mcp".to_owned())),
            ];
            let params = params
                .into_iter()
                .filter_map(|(name, value)| Some(format!("{name}=\"{}\"", value?)));
            format!("{scheme} {}", params.collect::<Vec<_>>().join(", "))
        };
        match (self.trusted().dpop, request.authorization("dpop")) {
            (false, _) => vec![spell("Bearer", problem)],
            (true, None) => vec![spell("Bearer", problem), spell("DPoP", None)],
            (true, Some(_)) => vec![spell("DPoP", problem)],
        }
    }
}
