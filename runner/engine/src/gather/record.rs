//! Reads the journal, the output and the disk into a record.

use std::path::Path;

use anyhow::{Context, Result};
use authstage_judge::Secrets;
use authstage_judge::record::{
    ArmedFault, CommandRecord, Exit, ExposedArgument, Planned, RunRecord, StepRecord, Stop, Verb,
};
use authstage_sandbox::{self as sandbox, Arguments, Budget, Processes};
use authstage_stage::Stage;
use authstage_wire::placeholder::{Fill, Values};

use super::{lines, logs, output, watch};
use crate::testbed::Testbed;

/// What the step loop wrote down.
#[derive(Default)]
pub(crate) struct Steps {
    pub unprepared: Option<String>,
    pub taken: Vec<StepRecord>,
    pub not_taken: Vec<Planned>,
    pub stop_at_end: Option<Stop>,
    pub faults: Vec<ArmedFault>,
    pub any_failed: bool,
}

pub(crate) fn from_testbed(
    bed: &Testbed,
    steps: Steps,
    mut arguments: Arguments,
) -> Result<RunRecord> {
    if steps.any_failed || steps.unprepared.is_some() {
        bed.sandbox
            .check_room()
            .context("the temporary folder cannot be written to")?;
    }
    let secrets = bed.secrets();
    let (watched, unseen) =
        watch::read(bed, &secrets, &mut arguments).context("cannot read what the watch saw")?;
    let mut seen = from_processes(&bed.stage, secrets, bed.processes(), &arguments)?;
    seen.blind_spots.extend(unseen);
    let launcher = &bed.programs.launcher;
    let (profile, values) = (&launcher.spec.profile, &launcher.values);
    let planted = profile.files.iter().flat_map(|(path, text)| {
        let path = Path::new("home").join(values.fill(path));
        let sightings = seen.secrets.find(values.fill(text)).into_iter();
        sightings.map(move |sighting| (path.clone(), sighting.secret))
    });
    let final_disk = bed.look_at_disk(&seen.secrets, Budget::FULL);
    Ok(RunRecord {
        unprepared: steps.unprepared,
        steps: steps.taken,
        not_taken: steps.not_taken,
        stop_at_end: steps.stop_at_end,
        faults: steps.faults,
        logs: logs::read(&bed.sandbox, &final_disk, &seen.secrets),
        final_disk,
        watched,
        store: bed.store.clone(),
        network: bed.network.clone(),
        is_web: bed.is_web,
        ignored: (profile.ignore.iter().cloned())
            .chain(profile.has_placeholder("cache").then(|| "{{cache}}".into()))
            .collect(),
        client_metadata: profile.client_metadata.as_ref().map(|it| values.fill(it)),
        planted: planted.collect(),
        commands_get_header: (profile.all_commands()).any(|(_, it)| it.mentions("header_secret")),
        shell_ran: bed.sandbox.home().join("shell-ran").exists(),
        values: (seen.values.with("server", profile.server()))
            .with("scope", values.get("scope"))
            .with("redirect_uri", values.get("redirect_uri"))
            .with("client_id", values.get("client_id")),
        ..seen
    })
}

/// A record with no steps and no disk.
pub fn from_processes(
    stage: &Stage,
    secrets: Secrets,
    processes: &Processes<Verb>,
    arguments: &Arguments,
) -> Result<RunRecord> {
    let processes = processes.started();
    let (mut outputs, mut printed) = (Vec::new(), Vec::new());
    for process in &processes {
        printed.extend(lines::read(process, stage.journal(), &secrets)?);
        for spool in &process.outputs {
            outputs.extend(
                output::read(process, spool, &secrets)
                    .context("cannot spool the client's output")?,
            );
        }
    }
    let supplied = processes
        .iter()
        .flat_map(|process| secrets.find(&process.command_line));
    let supplied: Vec<_> = supplied.map(|sighting| sighting.secret).collect();
    let exposed = arguments.seen.iter().filter_map(|(line, step)| {
        Some(ExposedArgument {
            sighting: secrets
                .find(line)
                .into_iter()
                .find(|it| !supplied.contains(&it.secret))?,
            line: line
                .iter()
                .map(|byte| if *byte == 0 { b' ' } else { *byte })
                .collect(),
            step: *step,
        })
    });
    let commands = processes.iter().map(|process| CommandRecord {
        verb: process.tag,
        step: process.step,
        exit: match process.exit() {
            Some(Exit::Code(_)) if process.tag == Verb::Service && process.was_asked_to_end() => {
                Some(Exit::Ended)
            }
            exit => exit,
        },
    });
    let blind_spots = [
        (
            stage.journal().dropped() > 0,
            "some requests: there were too many to record",
        ),
        (
            stage.ledger().dropped() > 0,
            "the oldest secrets: there were too many to remember",
        ),
        (
            arguments.overflowed(),
            "the arguments of some processes: there were too many",
        ),
        (
            outputs.iter().any(|output| output.lost > 0),
            "output past the first 2 GiB",
        ),
    ];
    let blind_spots = blind_spots.into_iter().filter(|(is_so, _)| *is_so);
    Ok(RunRecord {
        long_bodies: stage.journal().long_bodies(),
        lost_events: stage.journal().gap(),
        values: Values(stage.placeholders()),
        commands: commands.collect(),
        outputs,
        lines: lines::in_order(printed),
        exposed_arguments: exposed.collect(),
        arguments_hidden: !sandbox::sys::tree::is_visible(),
        blind_spots: blind_spots.map(|(_, what)| what.to_owned()).collect(),
        ..RunRecord::new(stage.journal().events(), secrets)
    })
}
