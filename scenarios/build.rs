//! `include_dir!` does not tell cargo to rebuild when a file is added.

fn main() {
    println!("cargo::rerun-if-changed=catalogue");
    println!("cargo::rerun-if-changed=protocol");
    println!("cargo::rerun-if-changed=providers");
    println!("cargo::rerun-if-changed=rules");
}
