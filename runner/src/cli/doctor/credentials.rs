//! The profile's `credentials`, from where the client was seen to keep its login.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use authstage_engine::{Attachment, ClientSpec};
use authstage_judge::record::RunRecord;
use authstage_judge::{Role, generalised};
use authstage_scenarios::model::ScenarioFile;
use authstage_scenarios::text::Source;
use regex::Regex;

use super::way::Way;
use crate::cli::failure::Failure;

/// A client may keep its client secret and its PKCE verifier in files of their own. A healthy login
/// shows neither, since it is given no secret and its verifier is soon deleted.
const UNFINISHED_LOGIN: &str = r#"
summary = "A client that was given a secret is refused its token"
as = { auth_methods = ["basic", "post"] }

[[step]]
do = "login"
outcome = "any"
patience = 1

[[step.fault]]
on = { endpoint = "token" }
reply = { status = 400, json = { error = "invalid_request" } }
"#;

/// What [`generalised`] leaves of a UUID.
static REST_OF_UUID: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\*(-([0-9a-f]{4}|\*)){3}-\*").expect("the pattern is a constant")
});

/// True for a profile that does not say where secrets may rest.
pub fn are_missing(client: &ClientSpec) -> bool {
    client.attachment == Attachment::Profile && client.profile.credentials.is_none()
}

/// A scenario that makes the client leave on disk what a healthy login does not.
pub fn unfinished_login(way: &Way) -> Result<ScenarioFile, Failure> {
    let file = ScenarioFile::parse(&Source::new("doctor", UNFINISHED_LOGIN));
    Ok(ScenarioFile {
        via: way.file.via,
        ..file.map_err(anyhow::Error::from)?
    })
}

/// Globs for the store, from two healthy runs and two of [`unfinished_login`]. The earlier of each
/// pair shows which names differ from stage to stage.
pub fn globs(healthy: [&RunRecord; 2], unfinished: [&RunRecord; 2]) -> Vec<String> {
    let [earlier, later] = [0, 1].map(|run| {
        let mut files = store_files(healthy[run]);
        let mut more = store_files(unfinished[run]);
        more.retain(|other| files.iter().any(|file| file.parent() == other.parent()));
        files.append(&mut more);
        files
    });
    globs_for(&later, &earlier, healthy[1].values.get("server"))
}

/// A path with `*` for each hash, port or UUID in it.
fn lasting_name(path: &Path) -> PathBuf {
    let name = generalised(path);
    let name = name.to_string_lossy();
    REST_OF_UUID.replace_all(&name, "*").into_owned().into()
}

/// The files under the home that the judge takes for the store, so not a log that holds a token.
fn store_files(record: &RunRecord) -> BTreeSet<PathBuf> {
    let mut paths = BTreeSet::new();
    for (_, disk) in record.disks() {
        let is_store = |file: &&_| record.store.role(file, disk) == Role::AssumedStore;
        let files = disk.files.iter().filter(is_store).chain(&disk.sealed);
        paths.extend(files.filter_map(|file| Some(lasting_name(file.in_home()?))));
    }
    paths
}

/// Empty if only the whole home would cover some file, since no leak there could then be found.
fn globs_for(files: &BTreeSet<PathBuf>, earlier: &BTreeSet<PathBuf>, server: &str) -> Vec<String> {
    let glob_for = |file: &PathBuf| {
        // The earlier run did not yet know a store that is encrypted.
        if earlier.is_empty() || earlier.contains(file) {
            return Some(as_glob(file, server));
        }
        let is_shared = |folder: &&Path| earlier.iter().any(|other| other.starts_with(folder));
        let folder = file.ancestors().find(is_shared)?;
        folder.file_name()?;
        Some(as_glob(folder, server) + "/**")
    };
    let globs: Option<Vec<String>> = files.iter().map(glob_for).collect();
    globs.unwrap_or_default()
}

/// A second server has another name, so the placeholder stands for the name of this one.
fn as_glob(path: &Path, server: &str) -> String {
    let text = path.to_string_lossy();
    let text = text.replace(['[', ']', '{', '}', '\\'], "?");
    let pieces = text.split_inclusive(|c: char| !c.is_alphanumeric());
    let with_placeholder = |piece: &str| match piece.strip_prefix(server) {
        Some(rest) if !rest.contains(char::is_alphanumeric) => format!("{{{{server}}}}{rest}"),
        _ => piece.to_owned(),
    };
    pieces.map(with_placeholder).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn globs(file: &str, earlier: &str) -> Vec<String> {
        globs_for(&[file.into()].into(), &[earlier.into()].into(), "stage")
    }

    #[test]
    fn a_name_that_differs_between_runs_is_covered_by_its_folder() {
        assert_eq!(globs(".a/b/Xq/t", ".a/b/Zr/t"), [".a/b/**"]);
        assert_eq!(globs(".a/t.json", ".a/t.json"), [".a/t.json"]);
        assert_eq!(globs("Xq.json", "Zr.json"), [""; 0]);
    }

    #[test]
    fn a_uuid_in_a_name_is_one_wildcard() {
        let file = Path::new("verifier_0f8fad5b-d9cb-4691-a165-70867728950e.txt");
        assert_eq!(lasting_name(file), Path::new("verifier_*.txt"));
    }

    #[test]
    fn the_name_of_the_server_becomes_its_placeholder() {
        let file = ".authstage/stages/stage.json";
        assert_eq!(globs(file, file), [".authstage/stages/{{server}}.json"]);
    }
}
