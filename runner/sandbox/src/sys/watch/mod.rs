//! Watches the system calls of a scenario's processes, through a seccomp filter with a listener in
//! the supervisor. It only looks, or refuses as a container would. It is no security boundary.

#[cfg(target_os = "linux")]
mod caller;
#[cfg(target_os = "linux")]
mod calls;
#[cfg(target_os = "linux")]
mod copies;
mod event;
#[cfg(target_os = "linux")]
mod filter;
#[cfg(target_os = "linux")]
mod inspector;
#[cfg(target_os = "linux")]
mod listener;
#[cfg(target_os = "linux")]
mod log;
#[cfg(target_os = "linux")]
mod paths;
#[cfg(target_os = "linux")]
mod seccomp;
#[cfg(target_os = "linux")]
mod written;

pub use event::{Blindness, Copied, Touch, Watch};
pub(crate) use event::{COPIES, EVENTS, Event};
#[cfg(target_os = "linux")]
pub(super) use listener::Watcher;
#[cfg(target_os = "linux")]
pub use listener::probe;

/// Why there can be no watch here, if there cannot.
#[cfg(not(target_os = "linux"))]
pub fn probe() -> Result<(), String> {
    Err("it needs Linux".into())
}

#[cfg(not(target_os = "linux"))]
pub(super) struct Watcher;

#[cfg(not(target_os = "linux"))]
impl Watcher {
    pub fn start(_: Watch) -> std::io::Result<Self> {
        Err(std::io::ErrorKind::Unsupported.into())
    }

    pub fn under_filter<T>(&self, work: impl FnOnce() -> std::io::Result<T>) -> std::io::Result<T> {
        work()
    }

    pub fn end_step(&self, _: Option<usize>) {}

    pub fn finish(&self) {}
}
