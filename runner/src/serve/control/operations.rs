//! Every operation of the control API. The router and the OpenAPI document both read this table.

use std::error::Error;
use std::sync::Arc;

use authstage_fake_as::Mint;
use authstage_scenarios::model::MAX_SLEEP;
use authstage_scenarios::model::ServerAction;
use authstage_wire::Change;
use authstage_wire::{Fault, FaultId, GrantId};
use axum::Json;
use axum::body::Bytes;
use axum::extract::{FromRequest, Path, Query, Request, State};
use axum::handler::Handler;
use axum::http::{Method, StatusCode};
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Sse};
use axum::routing::{MethodFilter, MethodRouter, on};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::task::block_in_place;

use super::Refusal;
use super::views::{
    ArmedFault, Callback, Done, Faults, Findings, Grants, JournalPage, Kinds, Problems, Saved,
    Status, Tokens,
};
use crate::serve::monitor::{News, next_news};
use crate::serve::page::View;
use crate::serve::{LiveStage, fault_text};

pub(super) const JSON: &str = "application/json";

type Shape = fn(&mut SchemaGenerator) -> Schema;
type Here = State<Arc<LiveStage>>;
type JsonReply<T> = Result<Json<T>, Refusal>;

pub(super) struct Operation {
    pub method: Method,
    pub path: &'static str,
    /// The `operationId`.
    pub name: &'static str,
    pub summary: &'static str,
    /// A query parameter that takes a number, and what it means.
    pub query: Option<(&'static str, &'static str)>,
    pub body: Option<Shape>,
    pub media_type: &'static str,
    pub reply: Shape,
    pub handler: MethodRouter<Arc<LiveStage>>,
}

#[rustfmt::skip]
pub(super) fn all() -> Vec<Operation> {
    use Change::{EndSession, ExpireAccessToken, ExpireClientSecret, ForgetClient, MoveToSecondAs, RevokeGrant};
    vec![
        read("/status", "status", "The stage's URLs and counts, and what it has dropped", Status::of),
        change("/expire", "expire", "Expire every access token issued so far", ExpireAccessToken),
        change("/revoke", "revoke", "Revoke every grant, with its access and refresh tokens", RevokeGrant),
        change("/forget-client", "forgetClient", "Forget every dynamic registration, and its grants", ForgetClient),
        change("/end-session", "endSession", "End every MCP session", EndSession),
        change("/expire-client-secret", "expireClientSecret", "Expire every secret from dynamic registration", ExpireClientSecret),
        change("/move-to-second-as", "moveToSecondAs", "Move the MCP server to a second authorization server", MoveToSecondAs),
        operation(Method::POST, "/clock", "advanceClock", "Move the servers' clock forward", advance).taking::<Advance>(),
        operation(Method::POST, "/sleep", "sleep", "Simulate a laptop's sleep: move the servers' and the client's clocks, and close every connection", sleep).taking::<Advance>().giving::<Slept>(),
        read("/summary", "readSummary", "The redacted traffic and the findings as one text, for a test that has failed", Summary::of),
        read("/faults", "listFaults", "The armed faults", Faults::of),
        operation(Method::POST, "/faults", "addFault", "Arm a fault, in JSON or in the TOML of a scenario file", arm)
            .taking::<Fault>().giving::<ArmedFault>(),
        act(Method::DELETE, "/faults", "clearFaults", "Clear every fault", |live| live.disarm(None)),
        operation(Method::DELETE, "/faults/{id}", "clearFault", "Clear one fault", disarm),
        operation(Method::POST, "/mint", "mint", "Make tokens with no login. This reply holds secrets", mint)
            .taking::<Mint>().giving::<Tokens>(),
        operation(Method::POST, "/authorize", "authorize", "Open an authorization URL as the user, and stop at the callback. This reply holds a code", authorize)
            .taking::<Authorization>().giving::<Callback>(),
        operation(Method::GET, "/journal", "readJournal", "Up to 200 entries of the journal, redacted", journal)
            .asking("from", "The `next` of the page before").giving::<JournalPage>(),
        Operation {
            media_type: "text/event-stream",
            ..operation(Method::GET, "/journal/follow", "followJournal", "Entries and findings from now on, each the data of an event", follow)
                .giving::<News>()
        },
        read("/journal/kinds", "listKinds", "The endpoints, grant types and MCP methods that requests are known by", Kinds::of),
        read("/findings", "readFindings", "The rules that the traffic has broken", Findings::of),
        read("/problems", "readProblems", "One finding for each cause, worst first", Problems::of),
        read("/grants", "listGrants", "The newest grants, and how their tokens stand", Grants::of),
        of_one_grant("/grants/{id}/expire", "expireGrant", "Expire the access tokens of one grant", ExpireAccessToken),
        of_one_grant("/grants/{id}/revoke", "revokeGrant", "Revoke one grant, with its access and refresh tokens", RevokeGrant),
        operation(Method::GET, "/scenario", "saveScenario", "What was done since the last reset, as a scenario file", save)
            .giving::<Saved>(),
        act(Method::POST, "/reset", "reset", "Forget clients, tokens, traffic and findings, and arm the first faults again", LiveStage::reset),
        operation(Method::GET, "/view", "readView", "The parts of the live page, as HTML", view)
            .asking("seen", "The `version` that is on show").giving::<View>(),
    ]
}

type Text = &'static str;

fn operation<T: 'static>(
    method: Method,
    path: Text,
    name: Text,
    summary: Text,
    handler: impl Handler<T, Arc<LiveStage>>,
) -> Operation {
    let filter = MethodFilter::try_from(method.clone()).expect("the table has only usual methods");
    Operation {
        method,
        path,
        name,
        summary,
        query: None,
        body: None,
        media_type: JSON,
        reply: SchemaGenerator::subschema_for::<Done>,
        handler: on(filter, handler),
    }
}

fn read<T>(path: Text, name: Text, summary: Text, look: fn(&LiveStage) -> T) -> Operation
where
    T: JsonSchema + serde::Serialize + Send + 'static,
{
    let handler = move |State(live): Here| async move { Json(block_in_place(|| look(&live))) };
    operation(Method::GET, path, name, summary, handler).giving::<T>()
}

fn act<Act>(method: Method, path: Text, name: Text, summary: Text, act: Act) -> Operation
where
    Act: Fn(&LiveStage) + Copy + Send + Sync + 'static,
{
    let handler = move |State(live): Here, _: Body<Nothing>| async move { done(|| act(&live)) };
    operation(method, path, name, summary, handler)
}

fn change(path: Text, name: Text, summary: Text, change: Change) -> Operation {
    act(Method::POST, path, name, summary, move |live| {
        live.take(ServerAction::Change(change))
    })
}

fn of_one_grant(path: Text, name: Text, summary: Text, change: Change) -> Operation {
    let handler = move |State(live): Here, Path(id): Path<GrantId>, _: Body<Nothing>| async move {
        match block_in_place(|| live.change_grant(change, id)) {
            true => Ok(Json(Done { ok: true })),
            false => Err::<_, Refusal>((
                StatusCode::NOT_FOUND,
                format!(
                    "no grant has the id {}; `scenario ctl grants` lists them",
                    id.0
                ),
            )),
        }
    };
    operation(Method::POST, path, name, summary, handler)
}

impl Operation {
    fn taking<T: JsonSchema>(mut self) -> Self {
        self.body = Some(SchemaGenerator::subschema_for::<T>);
        self
    }

    fn giving<T: JsonSchema>(mut self) -> Self {
        self.reply = SchemaGenerator::subschema_for::<T>;
        self
    }

    fn asking(mut self, name: Text, meaning: Text) -> Self {
        self.query = Some((name, meaning));
        self
    }
}

/// Like [`Json`], but kind to `curl -d`: any media type will do, and no body is an empty object.
struct Body<T>(T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, state: &S) -> Result<Self, Refusal> {
        let bytes = Bytes::from_request(request, state).await;
        let bytes = bytes.map_err(|why| (why.status(), why.body_text()))?;
        let parsed = Json::from_bytes(match bytes.trim_ascii() {
            [] => b"{}",
            object @ [b'{', ..] => object,
            _ => return Err(bad("the body must be a JSON object".into())),
        });
        parsed
            .map(|Json(it)| Self(it))
            .map_err(|why| bad(why.source().unwrap_or(&why).to_string()))
    }
}

/// How much time passes, in seconds or as a text such as "8h".
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Advance {
    #[serde(deserialize_with = "authstage_wire::seconds::deserialize")]
    #[schemars(with = "authstage_wire::seconds::Written")]
    seconds: u32,
}

#[derive(serde::Serialize, JsonSchema)]
struct Summary {
    text: String,
}

impl Summary {
    fn of(live: &LiveStage) -> Self {
        let findings = live.monitor.now().review.findings();
        let lines = findings
            .iter()
            .map(|it| format!("\n{}[{}]: {}", it.level, it.rule, it.message));
        let text = live.stage.traffic().to_string() + &String::from_iter(lines);
        Self { text }
    }
}

#[derive(serde::Serialize, JsonSchema)]
struct Slept {
    /// How far the date is now ahead of the real one.
    slept_seconds: u64,
}

/// Where the client would send the user.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Authorization {
    url: String,
}

/// Takes no field, so that a caller who means "only this token" is told that it cannot be.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Nothing {}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Position {
    from: u64,
    seen: u64,
}

fn bad(why: String) -> Refusal {
    (StatusCode::BAD_REQUEST, why)
}

fn done(act: impl FnOnce()) -> Json<Done> {
    block_in_place(act);
    Json(Done { ok: true })
}

async fn advance(State(live): Here, Body(Advance { seconds }): Body<Advance>) -> Json<Done> {
    done(|| live.take(ServerAction::AdvanceClock { seconds }))
}

async fn sleep(State(live): Here, Body(Advance { seconds }): Body<Advance>) -> JsonReply<Slept> {
    if live.stage.clock().slept().as_secs() + u64::from(seconds) > MAX_SLEEP.into() {
        return Err(bad(
            "a stage can sleep for 365 days in all, which is what its certificates last".into(),
        ));
    }
    block_in_place(|| live.take(ServerAction::Sleep { seconds }));
    let slept_seconds = live.stage.clock().slept().as_secs();
    Ok(Json(Slept { slept_seconds }))
}

async fn arm(State(live): Here, text: String) -> JsonReply<Option<ArmedFault>> {
    let fault = fault_text::parse(&text).map_err(bad)?;
    let id = block_in_place(|| live.arm(&fault)).map_err(bad)?;
    Ok(Json(ArmedFault::all(&live, vec![(id, fault)]).pop()))
}

async fn disarm(State(live): Here, Path(id): Path<FaultId>) -> JsonReply<Done> {
    let armed = live.stage.faults().armed();
    if armed.iter().all(|(known, _)| *known != id) {
        return Err((StatusCode::NOT_FOUND, "no armed fault has this id".into()));
    }
    Ok(done(|| live.disarm(Some(id))))
}

async fn mint(State(live): Here, Body(wanted): Body<Mint>) -> JsonReply<Tokens> {
    let minted = block_in_place(|| live.mint(&wanted)).map_err(bad)?;
    Ok(Json(minted.into()))
}

async fn authorize(State(live): Here, Body(wanted): Body<Authorization>) -> JsonReply<Callback> {
    let callback = live.stage.authorize(&wanted.url).await.map_err(bad)?;
    let callback_url = callback.into();
    Ok(Json(Callback { callback_url }))
}

async fn journal(State(live): Here, Query(at): Query<Position>) -> Json<JournalPage> {
    Json(block_in_place(|| JournalPage::of(&live, at.from)))
}

async fn follow(State(live): Here) -> impl IntoResponse {
    let events = futures_util::stream::unfold(live.monitor.follow(), |mut news| async {
        let item = next_news(news.recv().await)?;
        Some((Event::default().json_data(item), news))
    });
    Sse::new(events).keep_alive(KeepAlive::default())
}

async fn save(State(live): Here) -> JsonReply<Saved> {
    let toml = block_in_place(|| live.save()).map_err(|why| (StatusCode::CONFLICT, why))?;
    Ok(Json(Saved { toml }))
}

async fn view(State(live): Here, Query(at): Query<Position>) -> Json<View> {
    Json(block_in_place(|| View::of(&live, at.seen)))
}
