//! Finds what is wrong with a profile that parses.

use authstage_judge::record::Verb;
use authstage_sandbox::is_below;
use authstage_scenarios::model::{Ability, Provider, Via};
use authstage_scenarios::text::{FileError, Source};
use authstage_wire::placeholder::{Fill, Values};
use strum::VariantArray;

use super::format::{BrowserKind, Profile};
use super::placeholders::EXTRA_ARGS;
use super::validate_commands::{check_placeholders, validate_commands};

const NEWEST_REVISION: &str = "2026-07-28";

impl Profile {
    /// Parses and validates the text of a profile.
    pub fn parse(source: &Source) -> Result<Self, FileError> {
        let mut profile: Self = source.parse()?;
        validate(&profile, source)?;
        let named = profile.when.keys().filter_map(|key| key.parse().ok());
        let implied = Vec::from_iter(named.filter(|it| !profile.features.contains(it)));
        profile.features.extend(implied);
        profile.serial |= profile.fixed_port().is_some();
        Ok(profile)
    }
}

fn validate(profile: &Profile, source: &Source) -> Result<(), FileError> {
    let require = |holds: bool, path: &str, problem: &str| {
        if holds {
            Ok(())
        } else {
            Err(source.error(path, problem, None))
        }
    };

    require(
        profile.has_path(Via::Host) || profile.has_path(Via::Bridge),
        "commands",
        "a profile needs one of the commands `login`, `call`, `connect`, `bridge` and `setup`",
    )?;
    validate_commands(profile, source)?;
    let is_extension = profile.has(Verb::Setup) || profile.has(Verb::Disconnect);
    require(
        profile.extension.is_some() || !is_extension,
        "commands.setup",
        "`setup` and `disconnect` need an `[extension]` table",
    )?;
    // A path is checked as it will be once it is filled in.
    let absolute = ["home", "dir", "ca", "scenario"].into_iter();
    let values = absolute.fold(Values::default(), |values, name| values.with(name, "/"));
    let values = values.with("server", profile.server());
    if let Some(extension) = &profile.extension {
        require(
            stays_inside(&extension.config) && stays_inside(&values.fill(&extension.config)),
            "extension.config",
            "give a path inside the home, relative to it",
        )?;
        require(
            stays_inside(&extension.host) && !extension.host.contains('/'),
            "extension.host",
            "give the program's name, not a path",
        )?;
    }
    for (name, text) in &profile.files {
        require(
            stays_inside(name) && stays_inside(&values.fill(name)),
            "files",
            &format!("`{name}` must be a path inside the home, relative to it"),
        )?;
        check_placeholders(source, "files", text, &[])?;
    }
    if let Some(text) = &profile.client_metadata {
        let parsed = serde_json::from_str::<serde_json::Map<_, _>>(text);
        parsed.map_err(|why| {
            source.error(
                "client_metadata",
                format!("it is not a JSON object: {why}"),
                None,
            )
        })?;
        check_placeholders(source, "client_metadata", text, &[])?;
    }
    for (table, (name, text)) in (profile.env.iter().map(|variable| ("env", variable)))
        .chain(profile.debug.iter().map(|variable| ("debug", variable)))
        .chain((profile.when.values().flat_map(|it| &it.env)).map(|variable| ("when", variable)))
    {
        require(
            !name.is_empty() && !name.contains(['=', '\0']),
            table,
            &format!("`{name}` cannot name a variable"),
        )?;
        check_placeholders(source, &format!("{table}.{name}"), text, &[])?;
    }
    for (key, extras) in &profile.when {
        let path = format!("when.{key}");
        if key != NEWEST_REVISION && !key.parse().is_ok_and(Ability::is_feature) {
            let features = Ability::VARIANTS.iter().filter(|it| it.is_feature());
            let keys = Vec::from_iter(features.map(<&str>::from).chain([NEWEST_REVISION]));
            let hint = format!("it takes {}", keys.join(", "));
            return Err(source.error(
                &path,
                format!("`{key}` does not belong in `when`"),
                Some(hint),
            ));
        }
        require(
            extras.args.0.is_empty() || profile.has_placeholder(EXTRA_ARGS),
            &path,
            "put `{{extra_args}}` into a command, where these `args` are to go",
        )?;
        (extras.args.0.iter()).try_for_each(|word| check_placeholders(source, &path, word, &[]))?;
    }
    require(
        profile.browser == BrowserKind::Chromium || !profile.has_placeholder("browser_url"),
        "commands",
        "`{{browser_url}}` needs `browser = \"chromium\"` at the top of the profile",
    )?;
    require(
        profile.has_placeholder("model_url") || !profile.has_placeholder("prompt"),
        "commands",
        "`{{prompt}}` is for the scripted model, so give the client `{{model_url}}` as its model's address",
    )?;
    let credentials = profile.credentials.iter().flatten().enumerate();
    let globs = (credentials.map(|glob| ("credentials", glob))).chain(
        profile
            .ignore
            .iter()
            .enumerate()
            .map(|glob| ("ignore", glob)),
    );
    for (key, (index, glob)) in globs {
        let path = format!("{key}.{index}");
        require(
            stays_inside(glob),
            &path,
            "give a glob relative to the home, with no `/`, `..`, `~` or `{{home}}` at its start",
        )?;
        require(
            key != "ignore" || glob.contains(char::is_alphanumeric),
            &path,
            "this would hide the whole home from the leak scan: name a folder or a kind of file",
        )?;
        globset::Glob::new(glob).map_err(|error| source.error(&path, error, None))?;
    }
    for (key, checked) in [("as", profile.auth.check()), ("mcp", profile.mcp.check())] {
        checked.map_err(|problem| source.error(key, problem, None))?;
    }
    if let Some(name) = &profile.provider {
        Provider::find(name, source.folder())
            .map_err(|problem| source.error("provider", problem, None))?;
    }
    profile
        .settings()
        .tables()
        .map_err(|problem| FileError::whole(&source.name, problem))?;
    check_abilities(source, "features", &profile.features, Ability::is_feature)?;
    check_abilities(source, "lacks", &profile.lacks, Ability::is_usual)
}

fn check_abilities(
    source: &Source,
    key: &str,
    given: &[Ability],
    belongs: fn(Ability) -> bool,
) -> Result<(), FileError> {
    let Some(stray) = given.iter().find(|ability| !belongs(**ability)) else {
        return Ok(());
    };
    let allowed: Vec<_> = Ability::VARIANTS
        .iter()
        .filter(|ability| belongs(**ability))
        .map(Ability::to_string)
        .collect();
    Err(source.error(
        key,
        format!("`{stray}` does not belong in `{key}`"),
        Some(format!("it takes {}", allowed.join(", "))),
    ))
}

fn stays_inside(path: &str) -> bool {
    !path.is_empty() && !path.starts_with('~') && !path.contains("{{home}}") && is_below(path)
}
