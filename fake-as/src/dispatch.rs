//! Hands each request to its endpoint.

use authstage_wire::{Change, Endpoint, Notes, Request, Response, Server};

use crate::refusal::Refusal;
use crate::routes::Route;
use crate::server::AuthServer;

impl Server for AuthServer {
    fn routes(&self) -> Vec<(String, Endpoint)> {
        self.routes.endpoints()
    }

    fn serve(&self, request: &Request, notes: &mut Notes) -> Response {
        // `url` has had its dot segments resolved, and the router saw them as they came.
        let route = self.routes.find(request.url.path());
        let Some(route) = route.filter(|route| route.endpoint() == request.endpoint) else {
            return Response::not_found();
        };
        let response = self.route(route, request, notes).unwrap_or_else(|refusal| {
            notes.refuse(refusal.error, &refusal.detail);
            match route.endpoint() {
                Endpoint::Authorize => refusal.page(),
                _ => refusal.json(request),
            }
        });
        let response = match route {
            Route::Token => self.in_token_format(request, response),
            _ => response,
        };
        response.with_static("cache-control", "no-store")
    }

    fn apply(&self, change: Change, notes: &mut Notes) {
        self.change(change, notes);
    }
}

impl AuthServer {
    fn route(
        &self,
        route: Route,
        request: &Request,
        notes: &mut Notes,
    ) -> Result<Response, Refusal> {
        let is_post = request.method == "POST";
        let is_get = request.method == "GET" || request.method == "HEAD";
        match route {
            Route::Metadata(location) if is_get => Ok(self.metadata(location)),
            Route::Jwks if is_get => self.jwks(),
            Route::Verification if is_get => Ok(self.verify_device(request)),
            Route::Registration if is_get => self.read_registration(request),
            Route::Authorize if is_get || is_post => self.authorize(request, notes),
            Route::Userinfo if is_get || is_post => self.userinfo(request, notes),
            Route::Decision if is_post => self.take_decision(request, notes),
            Route::Register if is_post => self.register(request, notes),
            Route::Token if is_post => self.token(request, notes),
            Route::Revoke if is_post => self.revoke(request, notes),
            Route::Introspect if is_post => self.introspect(request, notes),
            Route::Device if is_post => self.start_device(request, notes),
            _ => Ok(Response::only(route.methods())),
        }
    }
}
