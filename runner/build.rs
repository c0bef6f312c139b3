//! Rebuilds when a profile is added, and links the program so that it starts quickly.

use std::env::var;

fn main() {
    // `include_dir!` does not tell cargo about new files.
    println!("cargo::rerun-if-changed=profiles");

    // The program starts about ten times in each scenario, and relocating it took a sixth of a run.
    let is_gnu_linux = var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu"));
    let is_static = var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|all| all.contains("crt-static"));
    if is_gnu_linux && !is_static {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
