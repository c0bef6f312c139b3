//! What keeps a client away from the user's own tokens and files.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use authstage_sandbox::Sandbox;

use crate::common::{Run, Workshop};

/// What a script prints on stdout as a client's login.
fn printed_by(
    workshop: &Workshop,
    script: &str,
    args: &[&str],
    exported: &[(&str, &str)],
) -> String {
    workshop
        .write(
            "scenario.toml",
            "[commands]\nlogin = 'sh {{dir}}/login.sh {{dir}}'\ncall = 'false'",
        )
        .script("login.sh", script);
    let mut command =
        workshop.command(&[&["run", "healthy.toml", "--format", "json"], args].concat());
    let run = Run::of(&command.envs(exported.iter().copied()).output().unwrap());
    let mut outputs = run.scenarios()[0]["output"].as_array().unwrap().iter();
    let stdout = outputs.find(|output| output["stream"] == "stdout");
    stdout.unwrap_or_else(|| panic!("{}", run.json))["tail"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
fn no_publishing_token_is_inherited_unless_it_is_asked_for() {
    let tokens = [
        "CARGO_REGISTRY_TOKEN",
        "CARGO_REGISTRIES_ACME_TOKEN",
        "CARGO_REGISTRY_SECRET_KEY",
        "UV_PUBLISH_TOKEN",
        "UV_PUBLISH_PASSWORD",
        "npm_config__authToken",
        "npm_config__auth",
        "NPM_CONFIG__PASSWORD",
        "NPM_CONFIG_OTP",
        "GEM_HOST_API_KEY",
        "GEM_HOST_OTP_CODE",
        "BUN_AUTH_TOKEN",
        "MISE_GITHUB_TOKEN",
    ];
    let mut exported = Vec::from(tokens.map(|name| (name, "made-up-value")));
    exported.push((
        "CARGO_REGISTRIES_ACME_INDEX",
        "https://me:made-up-password@index.test/",
    ));
    let script = "env | grep made-up | sort";
    let printed = printed_by(
        &Workshop::new(),
        script,
        &["--env", "UV_PUBLISH_TOKEN"],
        &exported,
    );
    assert_eq!(
        printed,
        "CARGO_REGISTRIES_ACME_INDEX=https://me:‹env:CARGO_REGISTRIES_ACME_INDEX›@index.test/\n\
         UV_PUBLISH_TOKEN=‹env:UV_PUBLISH_TOKEN›\n"
    );
}

#[test]
fn java_lives_in_the_sandbox_and_keeps_mavens_cache_and_the_users_options() {
    let workshop = Workshop::with_tmp("a \"temporary\" folder's name");
    workshop.write("real home/.m2/repository/kept", "");
    let script = r#"java -XshowSettings:properties -version 2> properties
        has() { grep -qxF "    $1" properties && echo "${1%% *}"; }
        has "user.home = $HOME"; has "java.io.tmpdir = $TMPDIR"; has "own = 1"
        has "maven.repo.local = $1/real home/.m2/repository"; has "javax.net.ssl.trustStoreType = JKS""#;
    let home = workshop.path("real home").display().to_string();
    let printed = printed_by(
        &workshop,
        script,
        &["--env", "JAVA_TOOL_OPTIONS=-Down=1"],
        &[("HOME", &home)],
    );
    assert_eq!(
        printed,
        "user.home\njava.io.tmpdir\nown\nmaven.repo.local\njavax.net.ssl.trustStoreType\n"
    );
}

#[test]
fn the_folders_that_xdg_names_are_there() {
    let script = r#"for folder in "$XDG_CONFIG_HOME" "$XDG_DATA_HOME" "$XDG_STATE_HOME" "$XDG_CACHE_HOME"
        do test -d "$folder" && echo "${folder#"$HOME"/}"; done; echo end"#;
    let printed = printed_by(&Workshop::new(), script, &[], &[]);
    assert_eq!(
        printed,
        ".config\n.local/share\n.local/state\n.cache\nend\n"
    );
}

#[test]
fn no_file_is_touched_through_a_link_that_leaves_the_sandbox() {
    let (workshop, sandbox) = (Workshop::new(), Sandbox::create().unwrap());
    let real = workshop
        .write("real/app/config", "mine")
        .path("real/app/config");
    symlink(workshop.path("real"), sandbox.home().join("out")).unwrap();
    let scanned = Path::new("home/out/app/config");
    for outcome in [
        sandbox.write("out/app/config", "theirs"),
        sandbox.write("out/new/config", "theirs"),
        sandbox.rewrite("out/app/config", "theirs"),
        sandbox.truncate(scanned, 0),
        sandbox.set_writable(scanned, false),
    ] {
        assert!(
            outcome
                .unwrap_err()
                .to_string()
                .contains("out of the sandbox")
        );
    }
    assert_eq!(sandbox.read("out/app/config"), None);
    assert_eq!(fs::read_to_string(&real).unwrap(), "mine");
    assert!(!real.metadata().unwrap().permissions().readonly());
    assert!(!workshop.path("real/new").exists());
}

#[test]
fn a_link_that_stays_in_the_sandbox_is_followed() {
    let sandbox = Sandbox::create().unwrap();
    symlink(sandbox.work(), sandbox.home().join("in")).unwrap();
    sandbox.write("./in/app/config", "first").unwrap();
    sandbox.rewrite("in/app/config", "second").unwrap();
    assert_eq!(
        fs::read_to_string(sandbox.work().join("app/config")).unwrap(),
        "second"
    );
}

#[test]
fn a_scenario_that_would_write_through_such_a_link_is_skipped() {
    let workshop = Workshop::new();
    let login = "rm -r ~/.acme; ln -s \"$1/real\" ~/.acme; reference mcp login \"$2\"";
    workshop
        .write("real/config", "mine")
        .host_profile(
            "[files]\n'.acme/config' = '{{url}}'",
            &["login = 'sh {{dir}}/login.sh {{dir}} {{server}}'"],
        )
        .script("login.sh", login);
    let run = workshop.run(&["servers/refresh-of-each"]);
    assert_eq!(
        fs::read_to_string(workshop.path("real/config")).unwrap(),
        "mine"
    );
    run.assert(&["skip"], &[]);
}
