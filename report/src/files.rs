//! The reports that go to files.

use std::collections::HashSet;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::comparison::titles;
use crate::text::counted;
use crate::{ClientOutput, RunResult, har, html, junit, markdown, write_results};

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
                let names = ["result.json", "junit.xml", "report.html"];
                names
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
            Self::Html(path) => write(path, html::page(runs).as_bytes()),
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
    let mut json = Vec::new();
    write_results(&mut json, runs)?;
    write(&folder.join("result.json"), &json)?;
    ReportFile::Junit(folder.join("junit.xml")).write(runs)?;
    ReportFile::Html(folder.join("report.html")).write(runs)?;

    let mut taken = HashSet::new();
    for (run, client) in runs.iter().zip(titles(runs)) {
        for scenario in &run.scenarios {
            let name = match runs.len() {
                1 => file_name(&scenario.name, &mut taken),
                _ => file_name(&format!("{client}/{}", scenario.name), &mut taken),
            };
            let file = |extension| folder.join("scenarios").join(format!("{name}.{extension}"));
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
        _ if c.is_ascii_alphanumeric() || c == '-' => c.to_ascii_lowercase(),
        _ => '_',
    };
    let stem: String = name
        .trim_start_matches('/')
        .chars()
        .take(120)
        .map(legal)
        .collect();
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
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder
        .and_then(|()| fs::write(path, contents))
        .map_err(|error| cannot_write(path, &error))
}

fn cannot_write(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(
        error.kind(),
        format!("cannot write {}: {error}", path.display()),
    )
}
