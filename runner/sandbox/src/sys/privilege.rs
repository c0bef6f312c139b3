//! Makes file modes bind a client that runs as root, as it often does in CI.

use std::io;

#[cfg(target_os = "linux")]
use rustix::thread::{self, CapabilitySet};

/// Whether a process that [`heed_modes`] was called in can be kept from writing a file.
pub fn can_bind_modes() -> bool {
    #[cfg(target_os = "linux")]
    if let Ok(own) = thread::capabilities(None) {
        return !own.effective.contains(CapabilitySet::DAC_OVERRIDE)
            || own.effective.contains(CapabilitySet::SETPCAP);
    }
    !is_root()
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// Gives up the right to write any file, for the program that this process is about to become.
pub(super) fn heed_modes() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    if let mut own = thread::capabilities(None)?
        && own
            .effective
            .contains(CapabilitySet::DAC_OVERRIDE | CapabilitySet::SETPCAP)
    {
        thread::remove_capability_from_bounding_set(CapabilitySet::DAC_OVERRIDE)?;
        own.inheritable.remove(CapabilitySet::DAC_OVERRIDE);
        thread::set_capabilities(None, own)?;
    }
    Ok(())
}
