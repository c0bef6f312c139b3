//! Keeps the evidence of finished scenarios on disk, so that a long run does not fill memory.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::{Redacted, ScenarioResult};

/// The traces and the output of one run's scenarios, by name, in a temporary file that has no name.
///
/// A report that is given the shelf takes them back, one scenario at a time. Clones share it.
#[derive(Debug, Clone, Default)]
pub struct Shelf(Arc<Mutex<Contents>>);

#[derive(Debug, Default)]
struct Contents {
    /// Made for the first scenario.
    file: Option<File>,
    places: HashMap<Redacted, Place>,
}

#[derive(Debug)]
struct Place {
    offset: u64,
    len: usize,
}

impl Shelf {
    /// Moves a scenario's evidence to the shelf. If the disk is full, the scenario keeps it.
    pub fn put_away(&self, scenario: &mut ScenarioResult) {
        let mut contents = self.contents();
        if let Ok(place) = contents.append(scenario) {
            contents.places.insert(scenario.name.clone(), place);
            (scenario.trace, scenario.output) = Default::default();
        }
    }

    /// The scenario with its evidence.
    pub fn whole<'a>(&self, scenario: &'a ScenarioResult) -> io::Result<Cow<'a, ScenarioResult>> {
        let Contents { file, places } = &mut *self.contents();
        let Some((file, place)) = file.as_mut().zip(places.get(&scenario.name)) else {
            return Ok(Cow::Borrowed(scenario));
        };
        let mut json = vec![0; place.len];
        file.seek(SeekFrom::Start(place.offset))?;
        file.read_exact(&mut json)?;
        let (trace, output) = serde_json::from_slice(&json)?;
        Ok(Cow::Owned(ScenarioResult {
            trace,
            output,
            ..scenario.clone()
        }))
    }

    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Contents {
    fn append(&mut self, scenario: &ScenarioResult) -> io::Result<Place> {
        let json = serde_json::to_vec(&(&scenario.trace, &scenario.output))?;
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        let offset = file.seek(SeekFrom::End(0))?;
        file.write_all(&json)?;
        Ok(Place {
            offset,
            len: json.len(),
        })
    }
}
