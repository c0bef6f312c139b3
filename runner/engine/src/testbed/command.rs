//! Runs one command of a profile to its end, answering prompts and holding its dialogue.

use std::time::Duration;

use anyhow::anyhow;
use authstage_judge::record::{Exit, Verb};
use authstage_sandbox::{JsonLines, Process, Processes, Spool};
use authstage_wire::placeholder::{Fill, Values};
use futures_util::future::{OptionFuture, join_all, select_ok};

use crate::profile::{Answer, Command, Line, Pattern};
use crate::testbed::script::Typist;
use crate::testbed::step_error::{Attempt, StepError};

const REPEAT_AFTER: Duration = Duration::from_millis(100);
/// How long to go on reading lines from a command that has exited.
const LAST_LINES: Duration = Duration::from_millis(500);

/// Succeeds if the command exits 0, finishes its dialogue or a script that ends in a wait, or says that it is ready.
pub async fn see_through(
    processes: &Processes<Verb>,
    typist: Typist<'_>,
    command: &Command,
    values: &Values,
) -> Attempt {
    let process = typist.process;
    let work = async {
        typist
            .follow(&command.script, values)
            .await
            .map_err(StepError::failed)?;
        if command.script.last().is_some_and(|cue| cue.send.is_none()) && command.ready.is_none() {
            processes.end(process).await;
            return Ok(());
        }
        if !command.dialogue.is_empty() {
            let held = converse(process, &command.dialogue, values.clone()).await;
            processes.end(process).await;
            return held.map_err(StepError::failed);
        }
        tokio::select! {
            exit = process.wait() => match exit {
                Some(Exit::Code(0)) => Ok(()),
                Some(exit) => Err(StepError::failed(format!("`{}` failed ({exit})", process.tag))),
                None => Err(anyhow!("the supervisor process is gone").into()),
            },
            () = says(process, command.ready.as_ref()) => Ok(()),
        }
    };
    let answering = async {
        let outputs = process.outputs.iter();
        let prompts = join_all(outputs.map(|it| answer(process, it, &command.answers, values)));
        let terminal =
            OptionFuture::from((!command.script.is_empty()).then(|| typist.play_terminal()));
        tokio::join!(prompts, terminal);
        std::future::pending().await
    };
    tokio::select! {
        attempt = work => attempt,
        never = answering => never,
    }
}

/// The next JSON line of a process. None once it has exited, even if a daemon holds its stdout.
pub async fn next_line(process: &Process<Verb>, lines: &mut JsonLines) -> Option<String> {
    tokio::select! {
        biased;
        line = lines.next() => line,
        _ = process.wait() => tokio::time::timeout(LAST_LINES, lines.next()).await.ok().flatten(),
    }
}

async fn converse(
    process: &Process<Verb>,
    dialogue: &[Line],
    mut values: Values,
) -> Result<(), String> {
    let mut lines = JsonLines::new(process.outputs[0].clone());
    for turn in dialogue {
        let heard = loop {
            process.send(&(values.fill(&turn.send) + "\n")).await;
            let Some(Pattern(until)) = &turn.until else {
                break String::new();
            };
            let heard = loop {
                match next_line(process, &mut lines).await {
                    Some(line) if until.is_match(&line) => break line,
                    Some(_) => {}
                    None => {
                        return Err(format!("the command ended before a line matched `{until}`"));
                    }
                }
            };
            if !turn
                .repeat_while
                .as_ref()
                .is_some_and(|Pattern(again)| again.is_match(&heard))
            {
                break heard;
            }
            tokio::time::sleep(REPEAT_AFTER).await;
        };
        let json: serde_json::Value = serde_json::from_str(&heard).unwrap_or_default();
        for (name, pointer) in &turn.capture {
            let found = json
                .pointer(pointer)
                .ok_or_else(|| format!("the reply has no `{pointer}` to capture"))?;
            values = values.with(
                name,
                found
                    .as_str()
                    .map_or_else(|| found.to_string(), str::to_owned),
            );
        }
    }
    Ok(())
}

async fn answer(process: &Process<Verb>, output: &Spool, answers: &[Answer], values: &Values) {
    let (mut answered, mut seen, mut answers) = (0, 0, Vec::from_iter(answers));
    while !answers.is_empty() && output.grown_past(seen).await {
        seen = output.written().kept;
        let text = output.text_since(answered);
        // A prompt stays on the screen, so only one that is answered once can be sought there.
        let is_on_screen = |it: &Answer| {
            output
                .screen()
                .is_some_and(|screen| it.on.0.is_match(&screen))
        };
        let is_due = |it: &&Answer| it.on.0.is_match(&text) || (it.once && is_on_screen(it));
        if let Some(index) = answers.iter().position(is_due) {
            let answer = if answers[index].once {
                answers.remove(index)
            } else {
                answers[index]
            };
            answered = seen;
            process.send(&values.fill(&answer.send)).await;
        }
    }
}

/// Returns once the output matches, and otherwise never.
pub async fn says(process: &Process<Verb>, pattern: Option<&Pattern>) {
    if let Some(pattern) = pattern {
        let watchers = process
            .outputs
            .iter()
            .map(|output| Box::pin(shows(output, pattern)));
        if select_ok(watchers).await.is_ok() {
            return;
        }
    }
    std::future::pending().await
}

/// Fails if the stream ends first.
async fn shows(output: &Spool, Pattern(pattern): &Pattern) -> Result<(), ()> {
    loop {
        let seen = output.written().kept;
        if pattern.is_match(&output.recent_text()) {
            return Ok(());
        }
        output.grown_past(seen).await.then_some(()).ok_or(())?;
    }
}
