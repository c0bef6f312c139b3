//! What becomes of a request that bends a spec.

use authstage_wire::{Deviation, Notes};

use crate::refusal::Refusal;
use crate::server::AuthServer;

impl AuthServer {
    /// Records a deviation and goes on, unless the settings say to refuse it.
    pub(crate) fn deviates(
        &self,
        notes: &mut Notes,
        deviation: Deviation,
        detail: impl Into<String>,
    ) -> Result<(), Refusal> {
        let is_bound = deviation == Deviation::OtherClient && self.settings.bind_client;
        if !is_bound && !self.settings.refuse.contains(&deviation) {
            notes.tolerate(deviation, detail);
            return Ok(());
        }
        let error = match deviation {
            Deviation::NoResource | Deviation::OtherResource | Deviation::RespelledResource => {
                "invalid_target"
            }
            Deviation::UnknownScope | Deviation::NoScope => "invalid_scope",
            Deviation::OtherClient => "invalid_grant",
            Deviation::OtherAuthMethod | Deviation::UnencodedBasic => "invalid_client",
            Deviation::UnregisteredGrant => "unauthorized_client",
            Deviation::NoDpop => "invalid_dpop_proof",
            Deviation::FastPoll => "slow_down",
            _ => "invalid_request",
        };
        Err(Refusal::new(error, detail))
    }
}
