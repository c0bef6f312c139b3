//! The clients that `--client` names: a built-in profile, the reference client with bugs or
//! habits, or a file.

use std::path::Path;
use std::sync::OnceLock;

use anyhow::{Error, Result, bail};
use authstage_engine::profile::{BrowserKind, Command, Commands, Profile};
use authstage_engine::{ClientSpec, free_port};
use authstage_judge::record::Verb;
use authstage_reference_client::{bugs, check_combination, habits};
use authstage_scenarios::text::{Source, did_you_mean};
use include_dir::{Dir, include_dir};

static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/profiles");

/// The name of the client that is tested by default.
pub const REFERENCE: &str = "reference";
const REFERENCE_WEB: &str = "reference-web";
const REDIRECT_URI: &str = "AUTHSTAGE_REFERENCE_REDIRECT_URI";

const SWITCHES: &str = "AUTHSTAGE_REFERENCE_FAULT";
const CALLBACK_PORT: &str = "AUTHSTAGE_REFERENCE_CALLBACK_PORT";
const ONCE: &str = "{{scenario}} reference once {{url}} --tool {{tool}} --args {{args}}";

const AGENT: &str =
    "{{scenario}} reference agent --model-url {{model_url}}/v1 {{server}} {{prompt}}";

/// The reference client with one more part to it.
struct Variant {
    name: &'static str,
    description: &'static str,
    /// These can act only in this variant, and so `reference:BUG` turns to it.
    bugs: &'static [&'static str],
    fit: fn(&mut Profile) -> Result<()>,
}

static VARIANTS: [Variant; 3] = [
    Variant {
        name: "reference-agent",
        description: "The reference client as an agent, whose calls the scripted model asks for",
        bugs: &["token-in-context", "tools-not-offered"],
        fit: |profile| {
            let call = Command::from_line(AGENT).map_err(Error::msg)?;
            profile.commands.insert(Verb::Call, Commands(vec![call]));
            Ok(())
        },
    },
    Variant {
        name: "reference-chromium",
        description: "The reference client with a real browser",
        bugs: &["markup-by-script"],
        fit: |profile| {
            profile.browser = BrowserKind::Chromium;
            Ok(())
        },
    },
    Variant {
        name: "reference-keyring",
        description: "The reference client with its logins in a keyring; it needs `secret-tool`",
        bugs: &["keyring-falls-back-to-file", "keyring-failure-logs-out"],
        fit: |profile| {
            profile.keyring = true;
            (profile.env).insert("AUTHSTAGE_REFERENCE_KEYRING".into(), "true".into());
            Ok(())
        },
    },
];

pub fn named(name: &str) -> Result<ClientSpec> {
    if let Some((base, names)) = name
        .split_once(':')
        .filter(|(base, _)| base.starts_with(REFERENCE))
    {
        return with_switches(named(base)?, names);
    }
    if let Some(variant) = VARIANTS.iter().find(|variant| variant.name == name) {
        let mut client = built_in(REFERENCE)?;
        (variant.fit)(&mut client.profile)?;
        client.name = name.into();
        client.profile.description = Some(variant.description.into());
        return Ok(client);
    }
    match name {
        REFERENCE => return reference(),
        REFERENCE_WEB => return reference_web(),
        _ if built_in_names().any(|known| known == name) => return built_in(name),
        _ => {}
    }
    let path = Path::new(name);
    if !path.exists() && !name.contains(['/', '.']) {
        let hint = did_you_mean(name, built_in_names())
            .unwrap_or_else(|| "`scenario list --clients` shows them".into());
        bail!(
            "`{}` is neither a built-in client nor a file; {hint}",
            name.escape_debug()
        );
    }
    ClientSpec::from_file(path)
}

fn built_in(name: &str) -> Result<ClientSpec> {
    let file = BUILT_IN.get_file(format!("{name}.toml"));
    let text = String::from_utf8_lossy(file.map_or(&[], |file| file.contents()));
    ClientSpec::from_source(&Source::new(name, text))
}

fn reference() -> Result<ClientSpec> {
    Ok(ClientSpec {
        as_service: Some(reference_web()?.into()),
        ..built_in(REFERENCE)?
    })
}

fn reference_web() -> Result<ClientSpec> {
    let mut web = built_in(REFERENCE_WEB)?;
    web.profile.env = built_in(REFERENCE)?.profile.env;
    // A web application receives the callback at a route of its own.
    web.profile.env.remove(REDIRECT_URI);
    Ok(web)
}

pub fn built_in_names() -> impl Iterator<Item = &'static str> {
    BUILT_IN
        .files()
        .filter_map(|file| file.path().file_stem()?.to_str())
        .chain(VARIANTS.iter().map(|variant| variant.name))
}

/// `names` are bugs and habits, joined by `+`.
fn with_switches(mut client: ClientSpec, names: &str) -> Result<ClientSpec> {
    names.split('+').try_for_each(check_name)?;
    check_combination(names).map_err(Error::msg)?;
    // A one-shot client has no form as a web application.
    let is_one_shot = names.split('+').any(|name| name == "one-shot");
    client.as_service = match client.as_service.take() {
        Some(web) if !is_one_shot => Some(with_switches(*web, names)?.into()),
        _ => None,
    };
    let profile = &mut client.profile;
    let mut switches = Vec::new();
    for name in names.split('+') {
        match name {
            "one-shot" => make_one_shot(profile)?,
            "fixed-port" => {
                profile.serial = true;
                profile
                    .env
                    .insert(CALLBACK_PORT.into(), fixed_port()?.to_string());
                switches.push(name);
            }
            _ => switches.push(name),
        }
    }
    for variant in &VARIANTS {
        let is_needed = switches.iter().any(|name| variant.bugs.contains(name));
        if is_needed && !is_one_shot && !profile.is_web() {
            (variant.fit)(profile)?;
        }
    }
    profile.env.insert(SWITCHES.into(), switches.join("+"));
    client.name = format!("{}:{names}", client.name);
    Ok(client)
}

fn check_name(name: &str) -> Result<()> {
    let known = [bugs(), habits()].concat();
    let known = known.iter().map(|(name, _)| name.as_str());
    if known.clone().any(|known| known == name) {
        return Ok(());
    }
    let hint = did_you_mean(name, known)
        .unwrap_or_else(|| "`scenario list --bugs` and `scenario list --habits` show them".into());
    bail!(
        "the reference client has no bug or habit `{}`; {hint}",
        name.escape_debug()
    );
}

fn make_one_shot(profile: &mut Profile) -> Result<()> {
    let once = Command::from_line(ONCE).map_err(Error::msg)?;
    profile.commands = [(Verb::Call, Commands(vec![once]))].into();
    profile.credentials = Some(Vec::new());
    profile.extension = None;
    profile.service = None;
    Ok(())
}

/// A port that was free when first asked for. A constant would make parallel runs collide.
fn fixed_port() -> Result<u16> {
    static PORT: OnceLock<u16> = OnceLock::new();
    let free = free_port()?;
    Ok(*PORT.get_or_init(|| free))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_shot_changes_the_profile_and_the_rest_reach_the_variable() {
        let client = named("reference:slow-exit+one-shot+no-state").unwrap();
        assert_eq!(client.name, "reference:slow-exit+one-shot+no-state");
        assert_eq!(client.profile.env[SWITCHES], "slow-exit+no-state");
        assert!(client.keeps_nothing() && client.profile.extension.is_none());
        let commands = client.profile.all_commands();
        let commands =
            Vec::from_iter(commands.map(|(verb, command)| (verb, command.run.0.join(" "))));
        assert_eq!(commands, [(Verb::Call, ONCE.to_owned())]);
    }

    #[test]
    fn two_bugs_reach_the_variable_together() {
        let client = named("reference:crash+hang").unwrap();
        assert_eq!(client.profile.env[SWITCHES], "crash+hang");
    }

    #[test]
    fn fixed_port_is_serial_and_keeps_its_port() {
        let [first, second] = ["reference:fixed-port"; 2].map(|name| named(name).unwrap().profile);
        assert!(first.serial);
        assert_eq!(first.env[SWITCHES], "fixed-port");
        assert_ne!(first.env[CALLBACK_PORT], "0");
        assert_eq!(first.env[CALLBACK_PORT], second.env[CALLBACK_PORT]);
    }

    #[test]
    fn a_wrong_name_or_combination_is_explained() {
        for (names, words) in [
            ("no-state+slow-strat", "`slow-start`"),
            ("slow-start+", "no bug or habit ``"),
            ("zzz", "scenario list --habits"),
            ("eager-refresh+clock-refresh", "cannot be combined"),
        ] {
            let error = named(&format!("reference:{names}")).err().unwrap();
            assert!(error.to_string().contains(words), "{names}: {error}");
        }
    }
}
