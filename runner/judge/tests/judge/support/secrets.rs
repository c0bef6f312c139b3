//! One ledger for all tests, so that a secret can be named by a constant.

use std::sync::LazyLock;

use authstage_judge::{Secrets, Sighting};
use authstage_wire::SecretKind::{AccessToken, Code, DeviceCode, IdToken, RefreshToken, Verifier};
use authstage_wire::{Ledger, SecretId, SecretKind};

pub const ACCESS_1: SecretId = secret(AccessToken, 1);
pub const ACCESS_2: SecretId = secret(AccessToken, 2);
pub const REFRESH_1: SecretId = secret(RefreshToken, 1);
pub const ID_TOKEN: SecretId = secret(IdToken, 1);
pub const VERIFIER: SecretId = secret(Verifier, 1);

pub static LEDGER: LazyLock<Ledger> = LazyLock::new(|| {
    let ledger = Ledger::default();
    for kind in [
        AccessToken,
        RefreshToken,
        IdToken,
        Code,
        DeviceCode,
        Verifier,
    ]
    .repeat(4)
    {
        ledger.mint(kind);
    }
    ledger.header_secret();
    ledger
});
pub static SECRETS: LazyLock<Secrets> = LazyLock::new(|| Secrets::of(&LEDGER));

pub const fn secret(kind: SecretKind, number: u32) -> SecretId {
    SecretId { kind, number }
}

pub fn value(id: SecretId) -> String {
    LEDGER.value(id).expect("the ledger has four of a kind")
}

pub fn sighting(id: SecretId) -> Sighting {
    SECRETS.find(value(id)).remove(0)
}
