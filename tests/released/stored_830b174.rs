//! The files that commit 830b174 stored still open whole, and mean the same.

use std::fs;

use crate::common::{Run, Workshop};
use crate::{assert_kept, frozen, read};

fn with(file: &str) -> Workshop {
    let workshop = Workshop::new();
    workshop.write(file, read(&format!("files/830b174/{file}")));
    let (code, text) = workshop.text(&["verify", file]);
    assert_eq!(code, 0, "{text}");
    workshop
}

#[test]
fn a_profile_of_each_shape_drives_its_client() {
    let profiles = fs::read_dir(frozen("files/830b174/profiles")).unwrap();
    let names = Vec::from_iter(profiles.map(|entry| entry.unwrap().file_name()));
    assert_eq!(names.len(), 7);
    for name in names {
        let file = format!("profiles/{}", name.display());
        let scenario = match name == "extension.toml" {
            true => "bridge-setup",
            false => "healthy.toml",
        };
        let run = with(&file).run(&[scenario, "--client", &file]);
        run.assert(&["pass"], &[]);
    }
}

#[test]
fn a_result_keeps_its_causes_and_gaps() {
    let file = frozen("files/830b174/result.json");
    let again = Workshop::new().scenario(&["report", file.to_str().unwrap(), "--format", "json"]);
    let again = Run::of(again.get_output());
    assert_eq!(again.code, 1);
    let stored = serde_json::from_str(&read("files/830b174/result.json")).unwrap();
    assert_kept(&stored, &again.json, "result");
}
