//! `scenario report`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use authstage_judge::Secrets;
use authstage_report::{RunResult, merge, read_results};
use authstage_scenarios::text::decode;
use clap::Args;

use super::Folders;
use super::baseline::BaselineOptions;
use super::failure::{Failure, Outcome};
use super::output::Output;

const MAX_BYTES: u64 = 256 << 20;

const EXAMPLES: &str = "\
Examples:
  scenario report result.json --html report.html  render a result again
  scenario report shard-*/ --junit junit.xml      merge the shards of one run
  scenario report before.json after.json          what is new, fixed and unchanged
  scenario report acme.json other.json            compare clients side by side";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct Report {
    /// What `--format json` printed, or a folder that `--out` wrote
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Fail on warnings too, even if the run did not
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    folders: Folders,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    baseline: BaselineOptions,
}

impl Report {
    pub fn execute(self) -> Outcome {
        let mut parts = Vec::new();
        for path in &self.files {
            parts.extend(read_stored(path).map_err(Failure::usage)?);
        }
        let files = self.files.iter().map(|path| result_file(path));
        let mut runs = merge(parts);
        runs.iter_mut()
            .for_each(|run| run.info.strict |= self.strict);
        let baseline = self.baseline.load()?;
        let is_gate = self.strict || baseline.as_ref().is_some_and(|file| !file.update);
        let mut shards = runs.iter().filter_map(|run| run.info.shard);
        if let Some(shard) = shards.find(|shard| is_gate && shard.count() > 1) {
            return Err(Failure::usage(anyhow::anyhow!(
                "a gate needs the result of every shard, but this is the result of shard {shard} alone"
            )));
        }
        if let Some(mut baseline) = baseline {
            let [run] = &mut runs[..] else {
                return Err(Failure::usage(anyhow::anyhow!(
                    "a baseline applies to one run, and these results are of {}",
                    runs.len()
                )));
            };
            if run.info.demo {
                return Err(Failure::usage(anyhow::anyhow!(
                    "that result is of the demo, for which no client was named, so no baseline applies to it"
                )));
            }
            baseline.settle(run, &self.folders.catalogue()?, &Secrets::stated_in([]));
        }
        let mut reports = self
            .output
            .open(files.chain(self.baseline.path()).collect())?;
        reports.replay(&runs);
        reports.finish(&runs)
    }
}

fn result_file(path: &Path) -> PathBuf {
    match path.is_dir() {
        true => path.join("result.json"),
        false => path.to_owned(),
    }
}

/// The runs in a file, or in a folder that `--out` wrote.
pub fn read_stored(path: &Path) -> Result<Vec<RunResult>> {
    let file = result_file(path);
    read(&file).with_context(|| file.display().to_string())
}

fn read(path: &Path) -> Result<Vec<RunResult>> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(MAX_BYTES + 1)
        .read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= MAX_BYTES,
        "the file is larger than the limit of {} MiB",
        MAX_BYTES >> 20
    );
    Ok(read_results(&decode(&bytes).map_err(anyhow::Error::msg)?)?)
}
