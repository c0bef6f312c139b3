//! The secrets and keys that the server makes for its clients.

use authstage_wire::{Ledger, SecretKind};

use crate::choices::AuthMethod;
use crate::clients::Client;
use crate::keys::client_key;
use crate::settings::{PreRegistered, Settings};

pub(crate) fn pre_registered_client(
    wanted: &PreRegistered,
    settings: &Settings,
    ledger: &Ledger,
) -> Result<Client, String> {
    let mut client = Client {
        id: wanted.id.clone(),
        redirect_uris: Some(wanted.redirect_uris.clone()).filter(|uris| !uris.is_empty()),
        ..Client::default()
    };
    if let Some(secret) = &wanted.secret {
        client.secret = Some(
            ledger
                .add(SecretKind::ClientSecret, secret.clone(), 0)
                .value,
        );
    } else if wanted.auth_method.uses_secret() {
        client.secret = Some(mint_secret(settings, ledger));
    } else if wanted.auth_method == AuthMethod::PrivateKeyJwt {
        let (public, pem) = client_key(ledger).map_err(|refusal| refusal.detail)?;
        client.keys.push(public);
        client.private_key_pem = Some(pem);
    }
    Ok(client)
}

pub(crate) fn mint_secret(settings: &Settings, ledger: &Ledger) -> String {
    let prefix = if settings.secret_symbols {
        "s+/:%3D="
    } else {
        ""
    };
    ledger.mint_after(SecretKind::ClientSecret, prefix).value
}
