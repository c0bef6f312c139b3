//! The reports that go to files.

use std::collections::HashSet;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use crate::comparison::titles;
use crate::text::counted;
use crate::{ClientOutput, RunResult, har, html, junit, markdown, write_results};

const RESULT: &str = "result.json";
const JUNIT: &str = "junit.xml";
const PAGE: &str = "report.html";
const EVIDENCE: &str = "scenarios";

/// A report, and where it goes.
#[derive(Debug, Clone)]
pub enum ReportFile {
    Junit(PathBuf),
    Html(PathBuf),
    /// A folder with every report, and each scenario's journal and output.
    Folder(PathBuf),
    /// A file that the Markdown summary is appended to.
    StepSummary(PathBuf),
}

impl ReportFile {
    /// Fails now if the report cannot be written, and leaves no earlier run's report in its place.
    pub fn prepare(&self) -> io::Result<()> {
        match self {
            Self::Junit(path) | Self::Html(path) => write(path, b""),
            Self::Folder(folder) => {
                clear_evidence(folder)?;
                [RESULT, JUNIT, PAGE]
                    .iter()
                    .try_for_each(|name| write(&folder.join(name), b""))
            }
            Self::StepSummary(_) => Ok(()),
        }
    }

    /// Writes the report. An error names the path.
    pub fn write(&self, runs: &[RunResult]) -> io::Result<()> {
        match self {
            Self::Junit(path) => write(path, junit(runs)?.as_bytes()),
            Self::Html(path) => stream(path, |out| html::write_page(out, runs)),
            Self::Folder(folder) => write_folder(folder, runs),
            Self::StepSummary(path) => {
                let file = OpenOptions::new().append(true).create(true).open(path);
                let written = file.and_then(|mut file| writeln!(file, "{}", markdown(runs)));
                written.map_err(|error| cannot_write(path, &error))
            }
        }
    }
}

fn write_folder(folder: &Path, runs: &[RunResult]) -> io::Result<()> {
    stream(&folder.join(RESULT), |out| write_results(out, runs))?;
    ReportFile::Junit(folder.join(JUNIT)).write(runs)?;
    ReportFile::Html(folder.join(PAGE)).write(runs)?;

    let mut taken = HashSet::new();
    for (run, client) in runs.iter().zip(titles(runs)) {
        for scenario in &run.scenarios {
            let scenario = &*scenario.with_evidence()?;
            let name = match runs.len() {
                1 => file_name(&scenario.name, &mut taken),
                _ => file_name(&format!("{client}/{}", scenario.name), &mut taken),
            };
            let file = |extension| folder.join(EVIDENCE).join(format!("{name}.{extension}"));
            if !scenario.steps.is_empty() || !scenario.trace.entries.is_empty() {
                write(&file("har"), &serde_json::to_vec_pretty(&har(scenario))?)?;
            }
            if !scenario.output.is_empty() {
                let log: String = scenario.output.iter().map(log_of).collect();
                write(&file("log"), log.as_bytes())?;
            }
        }
    }
    Ok(())
}

/// Removes the journals and logs of an earlier run, known by its result, and nothing else.
fn clear_evidence(folder: &Path) -> io::Result<()> {
    if !folder.join(RESULT).is_file() {
        return Ok(());
    }
    for entry in fs::read_dir(folder.join(EVIDENCE)).into_iter().flatten() {
        let path = entry?.path();
        if is_evidence(&path) {
            fs::remove_file(&path).map_err(|error| cannot_write(&path, &error))?;
        }
    }
    Ok(())
}

/// Whether a file begins as ours do. A user may keep journals and logs of their own beside them.
fn is_evidence(path: &Path) -> bool {
    let mark = match path.extension().and_then(|extension| extension.to_str()) {
        Some("har") if path.is_file() => r#""name": "authstage""#,
        Some("log") if path.is_file() => " in all\n",
        _ => return false,
    };
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(1024).read_to_end(&mut start));
    read.is_ok()
        && String::from_utf8_lossy(&start)
            .to_lowercase()
            .contains(mark)
}

fn log_of(output: &ClientOutput) -> String {
    let size = counted(output.bytes as usize, "byte");
    let mut log = format!(
        "==> {}, {size} in all\n{}\n",
        output.title(),
        output.tail.trim_end()
    );
    for leak in &output.leaks {
        log += &format!("--> {}\n{}\n", leak.title(), leak.text.trim_end());
    }
    log + "\n"
}

/// A name that stays inside its folder, is legal everywhere and has not been used.
fn file_name(name: &str, taken: &mut HashSet<String>) -> String {
    let legal = |c: char| match c {
        '/' => '.',
        _ if c.is_alphanumeric() || c == '-' => c.to_lowercase().next().unwrap_or(c),
        _ => '_',
    };
    let mut stem: String = name.trim_start_matches('/').chars().map(legal).collect();
    stem.truncate(stem.floor_char_boundary(120));
    let mut unique = stem.clone();
    for number in 2.. {
        if taken.insert(unique.clone()) {
            break;
        }
        unique = format!("{stem}-{number}");
    }
    unique
}

fn write(path: &Path, contents: &[u8]) -> io::Result<()> {
    stream(path, |out| out.write_all(contents))
}

fn stream(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder
        .and_then(|()| fill(&mut File::create(path)?))
        .map_err(|error| cannot_write(path, &error))
}

fn cannot_write(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(
        error.kind(),
        format!("cannot write {}: {error}", path.display()),
    )
}
