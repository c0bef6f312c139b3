//! `errors`: each request of a login, a refresh, a call and a logout, with each error that can answer it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use serde::Deserialize;
use toml::{Table, Value};

use super::case::{Case, read, table};

static TABLE: LazyLock<Errors> =
    LazyLock::new(|| read(include_str!("../../../protocol/errors.toml")));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Errors {
    /// The statuses that can answer any request, from the server or from something in front of it.
    status: Vec<Status>,
    /// The error codes that other scenarios test, each with the name of one.
    elsewhere: BTreeMap<String, String>,
    template: BTreeMap<String, Template>,
    request: Vec<Request>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Status {
    code: i64,
    text: String,
    #[serde(default)]
    headers: Table,
    /// True if another try may work.
    #[serde(default)]
    passes: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Template {
    /// Follows "After …,".
    holds: String,
    /// The number of the step in which the error comes.
    step: usize,
    scenario: Table,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    name: String,
    title: String,
    clause: String,
    on: Table,
    #[serde(default)]
    scenario: Table,
    /// The usual template, and those for an error that passes and for a bare 401.
    template: String,
    if_passing: Option<String>,
    if_401: Option<String>,
    /// The templates for a connection that closes with no reply, and for a client that is killed meanwhile.
    if_dropped: Option<String>,
    if_killed: Option<String>,
    /// The only statuses to try, if not all.
    statuses: Option<Vec<i64>>,
    forms: Vec<Form>,
    #[serde(default)]
    error: Vec<Error>,
}

/// How an error can be sent.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Form {
    /// A status with a line of text.
    Text,
    /// A status with JSON that has no OAuth error in it.
    Json,
    /// The request's OAuth errors come in a redirect, and not in a body.
    Redirect,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Error {
    code: String,
    /// The statuses that it comes with.
    #[serde(default)]
    statuses: Vec<i64>,
    #[serde(default)]
    headers: Table,
    /// What the servers do so that the error is true.
    change: Option<String>,
    /// In place of the request's.
    template: Option<String>,
}

/// Every OAuth error code that the table has, with the scenario that tests it if no generated one does.
pub fn covered_errors() -> BTreeSet<(&'static str, Option<&'static str>)> {
    let errors = TABLE.request.iter().flat_map(|request| &request.error);
    let elsewhere =
        (TABLE.elsewhere.iter()).map(|(code, name)| (code.as_str(), Some(name.as_str())));
    errors
        .map(|error| (error.code.as_str(), None))
        .chain(elsewhere)
        .collect()
}

pub(super) fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for request in &TABLE.request {
        let is_tried = |code| (request.statuses.as_ref()).is_none_or(|only| only.contains(code));
        for status in TABLE.status.iter().filter(|it| is_tried(&it.code)) {
            cases.extend(
                request
                    .forms
                    .iter()
                    .filter_map(|form| request.with_status(status, *form)),
            );
        }
        cases.extend(
            request
                .error
                .iter()
                .flat_map(|error| request.with_error(error)),
        );
        cases.extend(request.with_no_reply());
    }
    cases
}

impl Request {
    fn with_status(&'static self, status: &Status, form: Form) -> Option<Case> {
        let (code, text) = (status.code, Value::from(status.text.as_str()));
        let (suffix, shown, body) = match form {
            Form::Text => ("text", "text", ("body", text)),
            Form::Json => ("json", "JSON", ("json", table([("message", text)]))),
            Form::Redirect => return None,
        };
        let reply = table([
            ("status", code.into()),
            ("headers", status.headers.clone().into()),
            body,
        ]);
        let template = self.template(self.if_401.as_ref().filter(|_| code == 401), status.passes);
        Some(self.case(
            template,
            &format!("{code}-{suffix}"),
            &format!("{code} in {shown}"),
            [("reply", reply)],
        ))
    }

    fn with_error(&'static self, error: &'static Error) -> Vec<Case> {
        let (code, description) = (error.code.as_str(), "the server turned this down");
        let fields = [
            ("error", code.into()),
            ("error_description", description.into()),
        ];
        if self.forms.contains(&Form::Redirect) {
            let [error_field, description] = fields;
            let patch = table([(
                "redirect",
                table([("code", "".into()), error_field, description]),
            )]);
            let template = self.template(error.template.as_ref(), false);
            return vec![self.case(template, code, &format!("`{code}`"), [("patch", patch)])];
        }
        let with_status = |status: &i64| {
            let passes = (TABLE.status.iter()).any(|known| known.code == *status && known.passes);
            let headers = error.headers.clone().into();
            let reply = table([
                ("status", (*status).into()),
                ("headers", headers),
                ("json", table(fields.clone())),
            ]);
            let change = error
                .change
                .as_deref()
                .map(|change| ("change", change.into()));
            let template = self.template(error.template.as_ref(), passes);
            let (suffix, shown) = (format!("{status}-{code}"), format!("{status} `{code}`"));
            self.case(
                template,
                &suffix,
                &shown,
                change.into_iter().chain([("reply", reply)]),
            )
        };
        error.statuses.iter().map(with_status).collect()
    }

    fn with_no_reply(&'static self) -> impl Iterator<Item = Case> {
        let (drop, kill) = (("drop", Value::from("before")), ("kill", "before".into()));
        let ends = [
            (
                &self.if_dropped,
                "dropped",
                "a closed connection",
                vec![drop.clone()],
            ),
            (
                &self.if_killed,
                "killed",
                "a kill in the wait",
                vec![drop, kill],
            ),
        ];
        ends.into_iter()
            .filter_map(|(template, suffix, shown, action)| {
                Some(self.case(&TABLE.template[template.as_ref()?], suffix, shown, action))
            })
    }

    fn template(&self, own: Option<&String>, passes: bool) -> &'static Template {
        let name = own.or(self.if_passing.as_ref().filter(|_| passes));
        &TABLE.template[name.unwrap_or(&self.template)]
    }

    fn case(
        &'static self,
        template: &'static Template,
        suffix: &str,
        shown: &str,
        action: impl IntoIterator<Item = (&'static str, Value)>,
    ) -> Case {
        let keys = [("on", self.on.clone().into())].into_iter().chain(action);
        let fault = Table::from_iter(keys.map(|(key, value)| (key.to_owned(), value)));
        let step = table([(
            &template.step.to_string(),
            table([("fault", vec![fault].into())]),
        )]);
        let summary = format!("After {shown} for {}, {}", self.title, template.holds);
        let layers = vec![&template.scenario, &self.scenario];
        Case::new(
            format!("{}.{suffix}", self.name),
            summary,
            &self.clause,
            layers,
        )
        .with("step", step)
    }
}
