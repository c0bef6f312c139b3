//! Whether, and how, the client's system calls are watched.

use anyhow::{Result, bail};
use authstage_sandbox::sys::watch::probe;

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[strum(serialize_all = "lowercase")]
pub enum WatchMode {
    /// Unless the system refuses it, or the client works only without it.
    #[default]
    Auto,
    On,
    Off,
}

/// Which of the client's calls the watch stops.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Sight {
    #[default]
    Whole,
    /// Only those that it may have to refuse, so it sees no file and no process.
    OnlyRefusals,
}

#[derive(Debug, Clone, Default)]
pub struct Watching {
    /// Why there is no watch.
    pub absent: Option<String>,
    /// It may be dropped for a client that it hinders.
    pub(crate) is_optional: bool,
    /// True under `--watch on`, where what the watch cannot see is a warning and not only a note.
    pub(crate) is_demanded: bool,
    pub(crate) offline: bool,
    pub(crate) sight: Sight,
}

impl Watching {
    /// Fails if what was asked for needs a watch, and there can be none.
    pub fn choose(mode: WatchMode, offline: bool, has_fixed_url: bool) -> Result<Self> {
        let absent = match mode {
            WatchMode::Off => Some("the watch was turned off".to_owned()),
            WatchMode::Auto | WatchMode::On => probe()
                .err()
                .map(|why| format!("there is no watch here: {why}")),
        };
        match &absent {
            Some(why) if offline => bail!("--offline needs the watch, but {why}"),
            Some(why) if mode == WatchMode::On => bail!("--watch on cannot be had, since {why}"),
            Some(_) | None => {}
        }
        let offline = offline || has_fixed_url;
        Ok(Self {
            absent,
            is_optional: mode == WatchMode::Auto && !offline,
            is_demanded: mode == WatchMode::On,
            offline,
            sight: Sight::Whole,
        })
    }

    pub(crate) fn only_refuses(&self) -> bool {
        self.sight == Sight::OnlyRefusals
    }
}
