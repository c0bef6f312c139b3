use base64::prelude::{BASE64_STANDARD, Engine};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::*;

fn runner() -> TestRunner {
    TestRunner::new(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })
}

#[test]
fn basic_credentials_survive_any_text() {
    let encode =
        |text: &str| url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
    let property = |(id, secret): (String, String)| {
        let header = BASE64_STANDARD.encode(format!("{}:{}", encode(&id), encode(&secret)));
        let parsed = BasicCredentials::parse(&header).unwrap();
        prop_assert_eq!((parsed.id, parsed.secret), (id, secret));
        Ok(())
    };
    runner().run(&(".*", "[ +%:=&a-fé]*"), property).unwrap();
}

#[test]
fn any_template_and_any_key_give_a_whole_reply() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let bench = runtime.block_on(Bench::start());
    bench.wire.set_placeholder("x", "X");
    let property = |(before, after, key): (String, String, String)| {
        let text = format!("{before}{{{{x}}}}{after}");
        bench.wire.faults().clear();
        bench.arm(json!({ "on": {}, "patch": { "remove": [key], "null": [key], "set": { "~text": text } } }));
        let reply = async { bench.post("/token").send().await?.json::<Value>().await };
        let reply = runtime.block_on(reply).unwrap();
        prop_assert_eq!(&reply["~text"], &json!(format!("{before}X{after}")));
        Ok(())
    };
    let keys = "(/(list|count|0|9|~1|-|)){0,4}";
    runner()
        .run(&("[{}é: ]*", "[{}é: ]*", keys), property)
        .unwrap();
}
