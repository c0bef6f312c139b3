//! Compiles the library that moves a client's clock. It is empty where a clock cannot be moved.

use std::env::{var, var_os};
use std::path::Path;
use std::process::Command;

const SOURCE: &str = "preload/clock.rs";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed={SOURCE}");
    let (target, library) = (var("TARGET")?, Path::new(&var("OUT_DIR")?).join("clock.so"));
    if !(target.contains("-linux-")
        && ["x86_64", "aarch64"]
            .iter()
            .any(|it| target.starts_with(it)))
    {
        return Ok(std::fs::write(library, "")?);
    }
    // Under clippy, the wrapper lints this library as it does the workspace's crates.
    let mut programs = var_os("RUSTC_WORKSPACE_WRAPPER")
        .into_iter()
        .chain(var_os("RUSTC"));
    let mut rustc = Command::new(programs.next().ok_or("cargo names no compiler")?);
    rustc.args(programs).args([
        SOURCE,
        "--crate-type=cdylib",
        "--edition=2024",
        "--target",
        &target,
    ]);
    for option in [
        "opt-level=2",
        "lto",
        "panic=abort",
        "strip=symbols",
        "target-feature=-crt-static",
        "link-arg=-nostartfiles",
    ] {
        rustc.args(["-C", option]);
    }
    rustc.args(var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    match rustc.arg("-o").arg(library).status()?.success() {
        true => Ok(()),
        false => Err(format!("cannot compile {SOURCE}").into()),
    }
}
