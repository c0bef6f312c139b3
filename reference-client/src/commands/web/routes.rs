//! The application's routes. Only redacted text reaches a browser, and never as HTML.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Form, FromRequestParts, Json, Query, RawQuery, State};
use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::{StatusCode, request::Parts};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::app::{App, Next, Visitor, endpoint, store};
use crate::mcp::{Endpoint, Prompt, ToolClient};
use crate::oauth::Authorizer;
use crate::secret::redact;
use crate::{Error, Result, faults};

type Here = State<Arc<App>>;

pub fn router(app: App) -> Router {
    Router::new()
        .route("/sign-in", post(sign_in))
        .route("/connect", get(connect))
        .route("/callback", get(callback))
        .route("/call", post(call))
        .route("/status", get(status))
        .route("/logout", post(logout))
        .with_state(Arc::new(app))
}

#[derive(Deserialize)]
struct SignIn {
    user: String,
}

#[derive(Deserialize)]
struct Server {
    url: Url,
}

#[derive(Deserialize)]
struct Call {
    url: Url,
    tool: String,
    args: Value,
}

async fn sign_in(State(app): Here, Form(form): Form<SignIn>) -> impl IntoResponse {
    let cookie = format!(
        "session={}; HttpOnly; SameSite=Lax; Path=/",
        app.sign_in(form.user)
    );
    ([(SET_COOKIE, cookie)], "Welcome")
}

async fn connect(
    State(app): Here,
    visitor: Visitor,
    Query(Server { url }): Query<Server>,
) -> Result<Next> {
    let user = visitor.user.clone();
    app.begin(visitor, async move |settings| {
        let endpoint = endpoint(&settings, &user, url)?;
        let challenge = endpoint.challenge().await?;
        faults::before_users_login(&settings);
        authorizer(&endpoint)?.log_in(&challenge).await?;
        Ok("Connected".into())
    })
    .await
}

async fn callback(State(app): Here, visitor: Visitor, RawQuery(query): RawQuery) -> Result<Next> {
    app.resume(&visitor, &query.unwrap_or_default()).await
}

async fn call(State(app): Here, visitor: Visitor, Json(call): Json<Call>) -> Result<Next> {
    let user = visitor.user.clone();
    app.begin(visitor, async move |settings| {
        let user = faults::caller(user, &settings, &call.url).await;
        let endpoint = endpoint(&settings, &user, call.url)?;
        let choose = |_: &[String]| Ok((call.tool, call.args));
        let outcome =
            ToolClient::call_once(&settings, endpoint, Prompt::ForMoreScope, choose).await;
        faults::after_users_call(&settings, &outcome);
        outcome
    })
    .await
}

async fn status(
    State(app): Here,
    visitor: Visitor,
    Query(Server { url }): Query<Server>,
) -> Result<Response> {
    let login = store(&app.settings, &visitor.user, &url)?.load()?;
    let is_usable = login
        .as_ref()
        .is_some_and(|it| !it.tokens.is_expired() || it.tokens.refresh_token.is_some());
    let page = if is_usable { "connected" } else { "no login" };
    Ok(faults::show_token(login.as_ref()).unwrap_or_else(|| page.into_response()))
}

async fn logout(
    State(app): Here,
    visitor: Visitor,
    Form(Server { url }): Form<Server>,
) -> Result<Next> {
    authorizer(&endpoint(&app.settings, &visitor.user, url)?)?
        .log_out()
        .await?;
    faults::after_users_logout(&app.settings);
    Ok(Next::Text("Disconnected".into()))
}

fn authorizer(endpoint: &Endpoint) -> Result<&Authorizer> {
    (endpoint.authorizer()).ok_or_else(|| Error::Usage("the server does not use OAuth".into()))
}

impl FromRequestParts<Arc<App>> for Visitor {
    type Rejection = (StatusCode, &'static str);

    async fn from_request_parts(
        parts: &mut Parts,
        app: &Arc<App>,
    ) -> Result<Self, Self::Rejection> {
        let cookies = parts
            .headers
            .get(COOKIE)
            .and_then(|it| it.to_str().ok())
            .unwrap_or_default();
        let session = cookies
            .split(';')
            .find_map(|it| it.trim().strip_prefix("session="));
        (session.and_then(|it| app.visitor(it))).ok_or((StatusCode::UNAUTHORIZED, "Sign in first"))
    }
}

impl IntoResponse for Next {
    fn into_response(self) -> Response {
        match self {
            Self::Consent(page) => Redirect::to(page.as_str()).into_response(),
            Self::Text(text) => redact(&text).into_response(),
        }
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        (StatusCode::BAD_GATEWAY, redact(&format!("error: {self}"))).into_response()
    }
}
