//! Finds what is wrong with a profile's commands and its service.

use authstage_judge::record::Verb;
use authstage_scenarios::text::{FileError, Source};
use authstage_wire::placeholder::names;

use super::command::Command;
use super::format::{Profile, sample_values};
use super::request::WebRequest;
use crate::profile::placeholders::{EXTRA_ARGS, is_extra_args, unknown_placeholders};

pub(super) fn validate_commands(profile: &Profile, source: &Source) -> Result<(), FileError> {
    let captured = Vec::from_iter(
        profile
            .all_commands()
            .flat_map(|(_, command)| command.capture.keys()),
    );
    for (verb, commands) in &profile.commands {
        let path = format!("commands.{verb}");
        let refuse = |problem: &str| source.error(&path, problem, None);
        if commands.0.len() > 1 && *verb != Verb::Prepare && !commands.0.iter().any(Command::is_web)
        {
            return Err(refuse(
                "only `prepare` may be a list of commands, unless one is an `open` or an `http`",
            ));
        }
        for command in &commands.0 {
            misuse(*verb, command, profile).map_or(Ok(()), |problem| Err(refuse(problem)))?;
            let of_dialogue = command.dialogue.iter().flat_map(|line| line.capture.keys());
            let known = Vec::from_iter(of_dialogue.chain(captured.iter().copied()));
            (command.templates())
                .try_for_each(|text| check_placeholders(source, &path, text, &known))?;
            if command.is_web() {
                check_request(command).map_err(|problem| refuse(&problem))?;
            }
        }
    }
    let Some(service) = &profile.service else {
        return Ok(());
    };
    (service.run.0.iter())
        .try_for_each(|word| check_placeholders(source, "service.run", word, &[]))?;
    let problems = [
        (
            profile.has(Verb::Bridge) || profile.extension.is_some(),
            "a service has no `bridge` and no `[extension]`: give those a profile of their own",
        ),
        (
            !profile.tells_service("port") && profile.fixed_port().is_none(),
            "nothing tells the service where to listen: put `{{port}}` in `run`, `[env]` or `[files]`, or its fixed port in the URLs",
        ),
    ];
    match problems.into_iter().find(|(is_so, _)| *is_so) {
        Some((_, problem)) => Err(source.error("service", problem, None)),
        None => Ok(()),
    }
}

/// The first key that does not go with the others, or with the verb.
fn misuse(verb: Verb, command: &Command, profile: &Profile) -> Option<&'static str> {
    let kinds = [
        !command.run.0.is_empty(),
        command.open.is_some(),
        command.http.is_some(),
    ];
    let talks =
        command.has_terminal() || !command.answers.is_empty() || !command.dialogue.is_empty();
    let reads_unawaited = command.dialogue.iter().any(|line| {
        line.until.is_none() && (!line.capture.is_empty() || line.repeat_while.is_some())
    });
    let may_be_web = matches!(
        verb,
        Verb::Prepare | Verb::Login | Verb::Status | Verb::Call | Verb::Connect | Verb::Logout
    );
    let problems = [
        (
            kinds.iter().filter(|is_given| **is_given).count() != 1,
            "give one of `run`, `open` and `http`",
        ),
        (
            command.connected.is_some() && verb != Verb::Status,
            "only `status` takes `connected`",
        ),
        (
            command.ready.is_some() && verb != Verb::Start,
            "only `start` takes `ready`",
        ),
        (
            talks && verb == Verb::Bridge,
            "Authstage speaks MCP to a bridge, so it takes only `run`",
        ),
        (
            reads_unawaited,
            "`capture` and `repeat_while` read the line that `until` waits for",
        ),
        (
            !command.script.is_empty() && !command.dialogue.is_empty(),
            "give `script` or `dialogue`, not both",
        ),
        (
            command
                .script
                .iter()
                .any(|cue| cue.wait.is_none() && cue.event.is_none() && cue.send.is_none()),
            "each line of `script` needs `wait`, `event` or `send`",
        ),
        (
            command.templates().any(|text| {
                names(text).any(|name| name == EXTRA_ARGS)
                    && !(is_extra_args(text)
                        && command.run.0.iter().skip(1).any(|word| word == text))
            }),
            "`{{extra_args}}` must be a word of its own among a program's arguments",
        ),
        (
            command.is_web() && talks,
            "`pty`, `answers`, `script` and `dialogue` are for a program, not for `open` or `http`",
        ),
        (
            command.is_web() && !may_be_web,
            "this command must be a program: give `run`",
        ),
        (
            command.is_web() && profile.extension.is_some(),
            "the commands of an extension's host must be programs: give `run`",
        ),
        (
            command.http.is_none()
                && (command.json.is_some()
                    || command.form.is_some()
                    || !command.headers.is_empty()),
            "only `http` takes `headers`, `json` and `form`",
        ),
        (
            command.json.is_some() && command.form.is_some(),
            "give `json` or `form`, not both",
        ),
        (
            !command.is_web() && !command.capture.is_empty(),
            "only `open` and `http` take `capture`; a program has `dialogue`",
        ),
        (
            command.capture.keys().any(|name| {
                unknown_placeholders(&format!("{{{{{name}}}}}"))
                    .next()
                    .is_none()
            }),
            "`capture` needs names of letters, digits and `_` that are not placeholders already",
        ),
    ];
    problems
        .into_iter()
        .find_map(|(is_so, problem)| is_so.then_some(problem))
}

fn check_request(command: &Command) -> Result<(), String> {
    let request = WebRequest::of(command, &sample_values(command));
    // An address that a placeholder gives is checked when it is used.
    let url = command.open.iter().chain(&command.http);
    let address = String::from_iter(url.flat_map(|url| {
        url.replacen("://", "", 1)
            .split('/')
            .next()
            .map(String::from)
    }));
    match names(&address).any(|name| name != "port") {
        true => Ok(()),
        false => request?.check_address(),
    }
}

pub(super) fn check_placeholders(
    source: &Source,
    path: &str,
    text: &str,
    captured: &[&String],
) -> Result<(), FileError> {
    match unknown_placeholders(text).find(|(name, _)| captured.iter().all(|known| known != name)) {
        Some((name, hint)) => {
            Err(source.error(path, format!("unknown placeholder `{{{{{name}}}}}`"), hint))
        }
        None => Ok(()),
    }
}
