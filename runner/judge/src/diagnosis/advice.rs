//! The table of advice. The first row whose condition holds is the diagnosis.
//!
//! A row gives advice only if its condition shows the cause. Any other row has [`NO_CAUSE`].

use authstage_scenarios::model::StepKind;
use authstage_wire::Endpoint;

use super::facts::Facts;
use super::link::Link;
use crate::record::{Ending, ModelUse, Page, ServiceTrouble};
use crate::traffic::served;

const START_ADVICE: &str = "`start` must exit 0 once the daemon is up, or stay in the foreground and print what `ready` names. Its output should say why it does not.";
pub(super) const PREPARE_ADVICE: &str =
    "Fix the `prepare` command, or write the client's config with `[files]`.";
pub(super) const NO_CAUSE: &str = "The traffic shows no cause, but the client's last lines may. `scenario doctor` tries likely fixes, such as a terminal.";
const SCRIPTS_ADVICE: &str = "The stand-in browser runs no scripts. Set `browser = \"chromium\"` in the profile to use a real one.";
const WAITING_ADVICE: &str = "Compare what the profile expects with what the client showed. A reply must come to an end, and a pattern must match.";
const REFUSAL_ADVICE: &str = "The trace shows the request that was refused.";

pub(super) struct Row {
    pub link: Link,
    condition: fn(&Facts<'_>) -> bool,
    pub seen: fn(&Facts<'_>) -> String,
    pub advice: &'static str,
}

/// None if the client has a token, and failed at something other than a call.
pub(super) fn row_for(facts: &Facts<'_>) -> Option<&'static Row> {
    let of_step = match (facts.got_token, facts.step.kind()) {
        (false, _) => LOGIN,
        (true, StepKind::Call) => CALL,
        (true, _) => &[],
    };
    (STARTING.iter().chain(of_step)).find(|row| (row.condition)(facts))
}

/// A program of the profile's did not get going.
const STARTING: &[Row] = &[
    Row {
        link: Link::Daemon,
        condition: |facts| facts.step.start_failed,
        seen: |facts| facts.failure(),
        advice: START_ADVICE,
    },
    Row {
        link: Link::Start,
        condition: |facts| facts.step.service == Some(ServiceTrouble::NeverReady),
        seen: |_| "the service never became ready".into(),
        advice: "It must stay in the foreground, listen on `{{port}}` on loopback, and print what `ready` names. Its output should say why it does not.",
    },
    Row {
        link: Link::Connect,
        condition: |facts| {
            facts.step.service == Some(ServiceTrouble::Ended) && facts.sent_nothing()
        },
        seen: |_| "the service ended before it had sent the stage anything".into(),
        advice: NO_CAUSE,
    },
    Row {
        link: Link::Connect,
        condition: |facts| facts.step.awaited.is_some() && facts.sent_nothing(),
        seen: still_waiting,
        advice: WAITING_ADVICE,
    },
    Row {
        link: Link::Start,
        condition: |facts| facts.step.kind() == StepKind::Setup && facts.in_step().next().is_none(),
        seen: |facts| facts.failure(),
        advice: "`setup` must write the entry `{{server}}` into the file that `extension.config` names. If its URL is compiled in, give that as `url`.",
    },
];

/// The client got no token.
const LOGIN: &[Row] = &[
    Row {
        link: Link::Start,
        condition: |facts| facts.run.commands.is_empty() && !facts.run.is_web,
        seen: |facts| facts.failure(),
        advice: "Check the program's path, and that it is executable.",
    },
    Row {
        link: Link::Trust,
        condition: |facts| facts.failed_handshake().is_some(),
        seen: |facts| {
            let reason = facts.failed_handshake().unwrap_or_default();
            format!("the CA is not trusted: the TLS handshake failed ({reason})")
        },
        advice: "The CA is offered in SSL_CERT_FILE, NODE_EXTRA_CA_CERTS and the like. A client that asks the system for its CAs, as many do on macOS, ignores those. Give the client `{{ca}}` in its own setting, or use `--ca-cert` or `--http`.",
    },
    Row {
        link: Link::Connect,
        condition: |facts| facts.sent_nothing() && facts.ended_on_scripts(),
        seen: page_needs_scripts,
        advice: SCRIPTS_ADVICE,
    },
    Row {
        link: Link::Connect,
        condition: |facts| facts.sent_nothing() && facts.run.is_web,
        seen: |facts| {
            let complaint = facts.step.complaint();
            let why = complaint.as_deref().unwrap_or("its reply led nowhere");
            format!("the application sent the stage nothing: {why}")
        },
        advice: NO_CAUSE,
    },
    Row {
        link: Link::Connect,
        condition: |facts| facts.sent_nothing(),
        seen: |_| "no connection reached the stage".into(),
        advice: NO_CAUSE,
    },
    Row {
        link: Link::Connect,
        condition: |facts| !facts.knows_address(),
        seen: |_| "no request reached the MCP server".into(),
        advice: "Give the client the server's address: `{{url}}` in the command, in `[env]` or in `[files]`.",
    },
    Row {
        link: Link::Token,
        condition: |facts| facts.last_refusal().is_some() && facts.asked(Endpoint::Token),
        seen: |facts| facts.last_refusal().unwrap_or_default(),
        advice: REFUSAL_ADVICE,
    },
    Row {
        link: Link::Authorize,
        condition: |facts| facts.last_refusal().is_some() && facts.asked(Endpoint::Authorize),
        seen: |facts| facts.last_refusal().unwrap_or_default(),
        advice: REFUSAL_ADVICE,
    },
    Row {
        link: Link::Browser,
        condition: |facts| facts.last_refusal().is_some(),
        seen: |facts| facts.last_refusal().unwrap_or_default(),
        advice: REFUSAL_ADVICE,
    },
    Row {
        link: Link::Token,
        condition: |facts| facts.asked(Endpoint::Token),
        seen: |_| "the client asked for a token, but none reached it".into(),
        advice: "The trace shows the reply, or that the client hung up before it came.",
    },
    Row {
        link: Link::Callback,
        condition: |facts| {
            facts.run.is_web
                && facts.step.browsing.callback_reached
                && facts.last_page().is_some_and(Page::is_error)
        },
        seen: |_| "the application answered its callback with an error".into(),
        advice: "Its reply should say why. If it finds no session, see that its redirect URI has the host that `login` opens: cookies for `localhost` are not sent to 127.0.0.1.",
    },
    Row {
        link: Link::Token,
        condition: |facts| facts.step.browsing.callback_reached && facts.ended_on_scripts(),
        seen: page_needs_scripts,
        advice: SCRIPTS_ADVICE,
    },
    Row {
        link: Link::Token,
        condition: |facts| facts.step.browsing.callback_reached,
        seen: |_| "the callback was answered, but the client got no token".into(),
        advice: NO_CAUSE,
    },
    Row {
        link: Link::Callback,
        condition: |facts| facts.step.browsing.callback_port.is_some(),
        seen: |_| "the callback was never answered".into(),
        advice: "The client must listen at its redirect URI, on loopback, while the browser is open.",
    },
    Row {
        link: Link::Browser,
        condition: |facts| facts.was_offered_no_registration(),
        seen: |_| {
            "the authorization server offers no registration, and the client went no further".into()
        },
        advice: "Give the client `{{client_id}}`, and add `pre-registered` to its `features`.",
    },
    Row {
        link: Link::Browser,
        condition: |facts| facts.ended_on_scripts(),
        seen: page_needs_scripts,
        advice: SCRIPTS_ADVICE,
    },
    Row {
        link: Link::Browser,
        // The user has not come as far as asking for the login, so what was sent before is beside the point.
        condition: |facts| {
            facts.step.awaited.is_some() && !facts.run.is_web && facts.opened_url().is_none()
        },
        seen: still_waiting,
        advice: WAITING_ADVICE,
    },
    Row {
        link: Link::Discover,
        condition: |facts| facts.was_never_challenged(),
        seen: |_| {
            "nothing that the client sent got a 401, and it did not look for the metadata by itself"
                .into()
        },
        advice: "Have `login` send a request that the server protects, such as a tool call.",
    },
    Row {
        link: Link::Browser,
        condition: |facts| matches!(facts.opened_url(), Some((_, false))),
        seen: |facts| format!("the client opened {}", opened_url(facts)),
        advice: "The stand-in browser visits only the stage and loopback, so the login must not pass through another site.",
    },
    Row {
        link: Link::Browser,
        condition: |facts| facts.opened_url().is_some() && !facts.asked(Endpoint::Authorize),
        seen: |facts| {
            let url = opened_url(facts);
            format!("the client opened {url}, which did not redirect to the authorization server")
        },
        advice: "The stand-in browser follows redirects. It runs no scripts, and clicks nothing.",
    },
    Row {
        link: Link::Discover,
        condition: |facts| !facts.found_authorization_server() && facts.missing_path().is_some(),
        seen: |facts| {
            let path = facts.missing_path().unwrap_or_default();
            format!("the client did not find the authorization server: it last looked at {path}")
        },
        advice: "The 401 names the resource's metadata, which names the authorization server. The client must follow both.",
    },
    Row {
        link: Link::Discover,
        condition: |facts| !facts.found_authorization_server(),
        seen: |_| "the client did not follow the 401 to the authorization server".into(),
        advice: NO_CAUSE,
    },
    Row {
        link: Link::Browser,
        condition: |facts| facts.run.is_web,
        seen: |_| "the browser was never opened".into(),
        advice: "Have `login` lead to the authorization URL: by a redirect, in its reply, or by a `capture` and an `open`.",
    },
    Row {
        link: Link::Browser,
        condition: |facts| {
            facts.printed_authorization_url()
                && !facts.asked(Endpoint::Authorize)
                && facts.step.ending.stop().is_none()
        },
        seen: |_| "the client printed the authorization URL, and ended before it was opened".into(),
        advice: "The command must keep running until its callback has come.",
    },
    Row {
        link: Link::Browser,
        condition: |_| true,
        seen: |_| "the browser was never opened".into(),
        advice: NO_CAUSE,
    },
];

/// The client got a token, and then a call failed.
const CALL: &[Row] = &[
    // The engine itself asks a bridge for the call, so no profile can have got that wrong.
    Row {
        link: Link::Serve,
        condition: |facts| facts.run.is_bridge(),
        seen: |_| "the bridge had a token, but the call did not go through".into(),
        advice: NO_CAUSE,
    },
    Row {
        link: Link::Reply,
        condition: |facts| {
            facts.ran_tool() && (facts.last_page()).is_some_and(|page| page.leads_to.is_some())
        },
        seen: |_| "the tool ran, but its reply is not in the client's output".into(),
        advice: "`http` follows no redirect. Make `call` a list, and `open` the page of the result after it.",
    },
    Row {
        link: Link::Reply,
        condition: |facts| facts.ran_tool() && facts.ended_on_scripts(),
        seen: page_needs_scripts,
        advice: SCRIPTS_ADVICE,
    },
    Row {
        link: Link::Reply,
        condition: |facts| facts.ran_tool(),
        seen: |_| "the tool ran, but its reply is not in the client's output".into(),
        advice: "Make the `call` command print the tool's reply.",
    },
    Row {
        link: Link::Serve,
        condition: |facts| facts.ended_on_scripts(),
        seen: page_needs_scripts,
        advice: SCRIPTS_ADVICE,
    },
    Row {
        link: Link::Serve,
        condition: |facts| facts.called_without_token(),
        seen: |_| "the client had got a token, but sent the call without it".into(),
        advice: "`call` must use the same server and store as `login`.",
    },
    Row {
        link: Link::Serve,
        condition: |facts| facts.step.model == ModelUse::Unasked,
        seen: |_| "the agent sent the scripted model nothing".into(),
        advice: "Give the agent `{{model_url}}` as its model's address, often with `/v1` after it, and any API key.",
    },
    Row {
        link: Link::Reply,
        condition: |facts| {
            facts.step.model != ModelUse::Needless
                && facts.tool_asked_for().is_none()
                && facts.in_step().any(|sent| served(sent, Some("tools/list")))
        },
        seen: |facts| facts.step.model.why_no_call().into(),
        advice: "The agent has the server's tools. Have it offer them to the model as functions, and call them without asking its user. The model's answer names the tools that it was offered.",
    },
    Row {
        link: Link::Serve,
        condition: |facts| facts.tool_asked_for().is_some_and(|tool| tool != "echo"),
        seen: |facts| {
            let tool = facts.tool_asked_for().unwrap_or_default();
            format!("the client called the tool `{tool}`, which did not run")
        },
        advice: "Have `call` use `{{tool}}` and `{{args}}`.",
    },
    Row {
        link: Link::Serve,
        condition: |facts| {
            facts.needs_tool()
                && facts.step.model == ModelUse::Needless
                && facts.tool_asked_for().is_none()
                && facts.step.ending == Ending::Done
                && facts.in_step().next().is_some()
        },
        seen: |_| "the client connected, and ended without calling a tool".into(),
        advice: "Have `call` use `{{tool}}` and `{{args}}`. For a client that cannot call a tool, name the command `connect`.",
    },
    Row {
        link: Link::Serve,
        condition: |_| true,
        seen: |_| "the client had a token, but the call did not go through".into(),
        advice: NO_CAUSE,
    },
];

fn still_waiting(facts: &Facts<'_>) -> String {
    let awaited = facts.step.awaited.as_deref().unwrap_or_default();
    format!("Authstage was still waiting for {awaited}")
}

fn page_needs_scripts(facts: &Facts<'_>) -> String {
    let page = facts.last_page().map(Page::title).unwrap_or_default();
    format!("{page} has scripts, and leads nowhere without them")
}

fn opened_url<'a>(facts: &'a Facts<'_>) -> &'a str {
    facts.opened_url().map_or("", |(url, _)| url)
}
