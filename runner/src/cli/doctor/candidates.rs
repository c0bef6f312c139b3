//! Which cures are worth a try, going by where a client stopped and never by its words.

use authstage_engine::Installed;
use authstage_engine::profile::{BrowserKind, Command, Profile};
use authstage_judge::Link;
use authstage_judge::record::{Page, RunRecord, Verb};
use authstage_judge::traffic::{issued_token, was_reached};
use authstage_scenarios::model::Ability;
use authstage_wire::{Endpoint, Exchange};

use super::attempt::Attempt;
use super::bench::Bench;
use super::cure::{Cure, ServerCure};
use super::{last_words, prompt};

static GIVEN_SECRET: ServerCure = ServerCure {
    title: "a client id and a secret that are given to it",
    settings: "pre_registered = { auth_method = \"basic\" }",
    feature: Some(Ability::PreRegistered),
    lacks: Some(Ability::Dcr),
};
static GIVEN_ID: ServerCure = ServerCure {
    title: "a client id that is given to it",
    settings: "pre_registered = { auth_method = \"none\" }",
    feature: Some(Ability::PreRegistered),
    lacks: Some(Ability::Dcr),
};
static METADATA_DOCUMENT: ServerCure = ServerCure {
    title: "a server that takes a client ID metadata document",
    settings: "cimd = true\niss = \"advertised\"",
    feature: Some(Ability::Cimd),
    lacks: Some(Ability::Dcr),
};
static OPENID_DISCOVERY: ServerCure = ServerCure {
    title: "a server with OpenID discovery",
    settings: "metadata = [\"oauth\", \"oidc\"]",
    feature: None,
    lacks: None,
};

/// The cures for a failed attempt, likeliest first.
pub fn cures_for(attempt: &Attempt, bench: &Bench) -> Vec<Cure> {
    let Some(breakage) = &attempt.breakage else {
        return Vec::new();
    };
    let (record, profile, options) = (&attempt.record, &bench.client().profile, bench.options());
    let is_reached = was_reached(&record.events);
    // A client that has not been seen to use the proxy may be talking to the real host.
    if profile.url.is_some() && !is_reached {
        return Vec::new();
    }
    let (link, exchanges) = (breakage.link(), Exchange::collect(&record.events));
    let is_missing = |exchange: &&Exchange| exchange.status() == Some(404);
    let may_be_habit = exchanges.iter().any(|exchange| is_missing(&exchange))
        || (link == Some(Link::Serve) && exchanges.iter().any(issued_token))
        || record.watched.was_hindered;
    let missed_openid = (exchanges.iter().filter(is_missing))
        .any(|exchange| exchange.request.url.path().contains("openid-configuration"));
    let is_at_login = matches!(link, Some(Link::Browser | Link::Authorize));
    let has_no_id = (is_at_login || matches!(link, Some(Link::Connect | Link::Discover)))
        && !(exchanges.iter()).any(|exchange| exchange.request.endpoint == Endpoint::Register);
    let may_take_id = has_no_id && profile.auth.pre_registered.is_none();
    let is_given = |name| profile.has_placeholder(name) || profile.has_placeholder("context");
    let may_refuse_loopback = link == Some(Link::Connect)
        && !is_reached
        && !attempt.was_stopped()
        && profile.has_placeholder("url")
        && !options.http
        && options.ca_cert.is_none();

    let is_untrusted = link == Some(Link::Trust);
    let mut cures = Vec::new();
    let mut add = |is_likely: bool, cure| cures.extend(is_likely.then_some(cure));
    add(may_be_habit, Cure::Habits);
    add(is_untrusted && profile.url.is_none(), Cure::PlainHttp);
    let is_installed = |alter: fn(&mut Profile)| {
        let mut wanted = profile.clone();
        alter(&mut wanted);
        Installed::for_profile(&wanted).is_ok()
    };
    let mut pages = record.steps.iter().flat_map(|step| &step.browsing.pages);
    add(
        record.watched.sought_bus && is_installed(|it| it.keyring = true),
        Cure::Keyring,
    );
    add(
        pages.any(Page::needs_scripts) && is_installed(|it| it.browser = BrowserKind::Chromium),
        Cure::Chromium,
    );
    if !is_untrusted {
        for cure in for_command(attempt, profile) {
            add(true, cure);
        }
    }
    add(
        missed_openid && link == Some(Link::Discover),
        Cure::Server(&OPENID_DISCOVERY),
    );
    add(
        may_take_id && is_given("client_id"),
        Cure::Server(match is_given("client_secret") {
            true => &GIVEN_SECRET,
            false => &GIVEN_ID,
        }),
    );
    add(
        has_no_id && is_at_login && !profile.auth.cimd,
        Cure::Server(&METADATA_DOCUMENT),
    );
    add(may_refuse_loopback, Cure::UrlOffLoopback);
    cures.retain(|cure| !bench.cures().contains(cure));
    cures
}

/// The cures for the command that was at work: a sign that it is ready, a terminal, or an answer.
pub fn for_command(attempt: &Attempt, profile: &Profile) -> Vec<Cure> {
    let verb = attempt.breakage.as_ref().and_then(|breakage| breakage.verb);
    let Some((verb, command)) = verb.and_then(|verb| Some((verb, plain_command(profile, verb)?)))
    else {
        return Vec::new();
    };
    let mut cures = Vec::new();
    if attempt.was_stopped() {
        if verb == Verb::Start && command.ready.is_none() {
            cures.extend(last_phrase(&attempt.record, verb).map(Cure::Ready));
        }
        if command.pty {
            let screen = last_words::printed_by(&attempt.record, verb);
            cures.extend(prompt::answers(verb, &screen, &command.answers));
        }
    }
    if !command.pty {
        cures.push(Cure::Terminal(verb));
    }
    cures
}

/// The profile's command, if it is one program whose input the runner does not already supply.
fn plain_command(profile: &Profile, verb: Verb) -> Option<&Command> {
    match profile.list(verb) {
        [command]
            if verb != Verb::Bridge
                && !command.is_web()
                && command.script.is_empty()
                && command.dialogue.is_empty() =>
        {
            Some(command)
        }
        _ => None,
    }
}

fn last_phrase(record: &RunRecord, verb: Verb) -> Option<String> {
    let printed = last_words::printed_by(record, verb);
    printed.lines().rev().find_map(prompt::lasting_words)
}

#[cfg(test)]
mod tests {
    use super::super::cure::with_lines;
    use super::*;

    #[test]
    fn every_server_cure_changes_the_settings_to_valid_ones() {
        for cure in [
            &GIVEN_SECRET,
            &GIVEN_ID,
            &METADATA_DOCUMENT,
            &OPENID_DISCOVERY,
        ] {
            let settings = with_lines(&Default::default(), cure.settings).unwrap();
            assert_eq!(settings.check(), Ok(()), "{cure:?}");
            assert_ne!(settings, Default::default(), "{cure:?}");
        }
    }
}
