//! Keeps the evidence of finished scenarios on disk, so that a long run does not fill memory.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, PoisonError};

use crate::ScenarioResult;

/// An unnamed temporary file for the traces and the output of one run's scenarios.
#[derive(Debug, Default)]
pub struct EvidenceFile {
    /// None until a scenario's evidence is stored.
    file: Option<Arc<Mutex<File>>>,
}

/// Where in an [`EvidenceFile`] one scenario's trace and output are.
#[derive(Debug, Clone)]
pub struct StoredEvidence {
    file: Arc<Mutex<File>>,
    offset: u64,
    len: usize,
}

impl PartialEq for StoredEvidence {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.file, &other.file) && self.offset == other.offset
    }
}

impl EvidenceFile {
    /// Moves a scenario's trace and output into the file. If the disk is full, the scenario keeps them.
    pub fn store(&mut self, scenario: &mut ScenarioResult) {
        if scenario.stored_evidence.is_none()
            && let Ok(stored) = self.append(scenario)
        {
            scenario.stored_evidence = Some(stored);
            (scenario.trace, scenario.output) = Default::default();
        }
    }

    fn append(&mut self, scenario: &ScenarioResult) -> io::Result<StoredEvidence> {
        let json = serde_json::to_vec(&(&scenario.trace, &scenario.output))?;
        let shared = match &mut self.file {
            Some(file) => file,
            none => none.insert(Arc::new(tempfile::tempfile()?.into())),
        };
        let mut file = shared.lock().unwrap_or_else(PoisonError::into_inner);
        let offset = file.seek(SeekFrom::End(0))?;
        file.write_all(&json)?;
        Ok(StoredEvidence {
            file: Arc::clone(shared),
            offset,
            len: json.len(),
        })
    }
}

impl ScenarioResult {
    /// The scenario with its trace and output, which are read back if they were stored.
    pub fn with_evidence(&self) -> io::Result<Cow<'_, Self>> {
        let Some(stored) = &self.stored_evidence else {
            return Ok(Cow::Borrowed(self));
        };
        let mut json = vec![0; stored.len];
        let mut file = stored.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(stored.offset))?;
        file.read_exact(&mut json)?;
        let (trace, output) = serde_json::from_slice(&json)?;
        Ok(Cow::Owned(Self {
            trace,
            output,
            stored_evidence: None,
            ..self.clone()
        }))
    }
}
