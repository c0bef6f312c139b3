//! `include_dir!` does not tell cargo to rebuild when a file is added.

fn main() {
    println!("cargo::rerun-if-changed=profiles");
}
