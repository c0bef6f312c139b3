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

use super::accounts::{Account, accounts};
use super::app::{App, Outcome, Visitor};
use crate::{Error, Result, output};

type AppState = State<Arc<App>>;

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

async fn sign_in(State(app): AppState, Form(form): Form<SignIn>) -> impl IntoResponse {
    let cookie = format!(
        "session={}; HttpOnly; SameSite=Lax; Path=/",
        app.sign_in(form.user)
    );
    ([(SET_COOKIE, cookie)], "Welcome")
}

async fn connect(
    State(app): AppState,
    visitor: Visitor,
    Query(Server { url }): Query<Server>,
) -> Result<Outcome> {
    let user = visitor.user.clone();
    app.begin(visitor, async move |settings| {
        accounts()
            .log_in(&Account {
                settings,
                user,
                url,
            })
            .await?;
        Ok("Connected".into())
    })
    .await
}

async fn callback(
    State(app): AppState,
    visitor: Visitor,
    RawQuery(query): RawQuery,
) -> Result<Outcome> {
    app.resume(&visitor, &query.unwrap_or_default()).await
}

async fn call(State(app): AppState, visitor: Visitor, Json(call): Json<Call>) -> Result<Outcome> {
    let user = visitor.user.clone();
    app.begin(visitor, async move |settings| {
        let Call { url, tool, args } = call;
        let account = Account {
            settings,
            user,
            url,
        };
        accounts().call(&account, tool, args).await
    })
    .await
}

async fn status(
    State(app): AppState,
    visitor: Visitor,
    Query(Server { url }): Query<Server>,
) -> Result<Response> {
    accounts().status_page(&account(&app, visitor, url))
}

async fn logout(
    State(app): AppState,
    visitor: Visitor,
    Form(Server { url }): Form<Server>,
) -> Result<Outcome> {
    accounts().log_out(&account(&app, visitor, url)).await?;
    Ok(Outcome::Text("Disconnected".into()))
}

fn account(app: &App, visitor: Visitor, url: Url) -> Account {
    let (settings, user) = (app.settings.clone(), visitor.user);
    Account {
        settings,
        user,
        url,
    }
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
            .and_then(|header| header.to_str().ok())
            .unwrap_or_default();
        let session = cookies
            .split(';')
            .find_map(|cookie| cookie.trim().strip_prefix("session="));
        let visitor = session.and_then(|session| app.visitor(session));
        visitor.ok_or((StatusCode::UNAUTHORIZED, "Sign in first"))
    }
}

impl IntoResponse for Outcome {
    fn into_response(self) -> Response {
        match self {
            Self::Consent(page) => Redirect::to(page.as_str()).into_response(),
            Self::Text(text) => output::terminal().redact(&text).into_response(),
        }
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let text = output::terminal().redact(&format!("error: {self}"));
        (StatusCode::BAD_GATEWAY, text).into_response()
    }
}
