use super::*;
use crate::config::Config;

#[test]
fn a_bad_setting_is_named() {
    for (name, value) in [
        ("TIMEOUT", "-1"),
        ("TIMEOUT", "NaN"),
        ("CALL_TIMEOUT", "1e99"),
        ("HEADLESS", "maybe"),
        ("GRANT", "password"),
        ("CALLBACK_PORT", "65536"),
        ("CREDENTIALS", "[1"),
    ] {
        assert_says(settings(&[(name, value)]).unwrap_err(), name);
    }
}

#[test]
fn plain_http_is_opt_in_and_for_loopback_only() {
    let open = |variables, url: &str| {
        crate::http::Http::new(&settings(variables).unwrap(), &url.parse().unwrap())
    };
    assert_says(
        open(&[], "http://127.0.0.1/mcp").err().unwrap(),
        "not HTTPS",
    );
    assert_says(
        open(&[("ALLOW_HTTP", "1")], "http://other.test/mcp")
            .err()
            .unwrap(),
        "not HTTPS",
    );
    let secure = open(&[("ALLOW_HTTP", "1")], "https://127.0.0.1/mcp").unwrap();
    assert_says(
        secure
            .check_url("it", "http://127.0.0.1/token")
            .unwrap_err(),
        "not HTTPS",
    );
}

#[test]
fn a_malformed_config_or_an_unknown_server_is_named() {
    let home = TempDir::new().unwrap();
    let settings = settings(&[("HOME", home.path().to_str().unwrap())]).unwrap();
    let folder = settings.host_folder().unwrap();
    std::fs::create_dir(&folder).unwrap();
    for (text, words) in [
        ("{", "malformed"),
        (r#"{"mcpServers": []}"#, "not an object"),
        ("{}", "no server named `a`"),
        (
            r#"{"mcpServers": {"a": {"command": "x"}}}"#,
            "not a usable HTTP server",
        ),
    ] {
        std::fs::write(folder.join("mcp.json"), text).unwrap();
        assert_says(
            Config::load(&settings)
                .and_then(|config| config.remote("a"))
                .err()
                .unwrap(),
            words,
        );
    }
}
