//! The config file, the variables and the flags. None of this needs a broker.

use std::process::Command;

use flowtally::config::{Config, Labels};
use flowtally::engine::{Period, Shape, Start, Threshold};
use jiff::tz::TimeZone;
use tempfile::TempDir;

use crate::support::{Finished, flowtally, run};

const EXAMPLE: &str = include_str!("../../config/flowtally.toml");
const TABLE: &str = "match,subscriber,plan\n192.0.2.1,A,Базовый\n";
const SECRET: &str = "hunter2";

/// `flowtally check --offline` in a folder that holds the files.
fn offline(files: &[(&str, &[u8])], call: impl FnOnce(&mut Command) -> &mut Command) -> Finished {
    let folder = TempDir::new().unwrap();
    files.iter().for_each(|(name, bytes)| std::fs::write(folder.path().join(name), bytes).unwrap());
    run(call(flowtally().args(["check", "--offline"]).current_dir(&folder)))
}

/// For a config that names `subscribers.csv`.
fn with_table(text: &str) -> Config {
    let table = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&table, TABLE).unwrap();
    Config::from_toml(&text.replace("subscribers.csv", table.path().to_str().unwrap())).unwrap()
}

#[track_caller]
fn refused(text: &str, line: usize, phrase: &str) {
    let message = Config::from_toml(text).expect_err(text).to_string();
    assert!(message.starts_with(&format!("config, line {line}: ")) && message.contains(phrase), "{text}\n{message}");
}

#[test]
fn the_example_states_the_defaults() {
    let (example, default) = (Config::from_toml(EXAMPLE).unwrap(), Config::default());
    assert_eq!(example.input.mapping.fingerprint(), default.input.mapping.fingerprint());
    assert_eq!((&example.input.topics, example.input.start), (&default.input.topics, default.input.start));
    assert_eq!(format!("{:?}", Config { input: default.input.clone(), ..example }), format!("{default:?}"));
}

#[test]
fn the_examples_commented_lines_are_valid_too() {
    let uncommented = |line: &'static str| line.strip_prefix("# ").filter(|l| l.contains(" = ") || l.starts_with('['));
    let text: Vec<_> = EXAMPLE.lines().map(|line| uncommented(line).unwrap_or(line)).collect();
    let with_password = text.join("\n").replace("[kafka.properties]", "[kafka.properties]\nsasl.password = 'x'");
    let config = with_table(&with_password);
    let zone = TimeZone::get("Asia/Shanghai").unwrap();
    let bill = Shape::Calendar { period: Period::Month { starts_on: 15 }, zone };
    assert_eq!(config.rules.shapes(), [Shape::Fixed { size: 60_000, every: 10_000 }, bill]);
    assert_eq!(config.rules.alerts[0].above, Threshold::Fixed(500_000_000));
    assert_eq!(config.rules.groups.names(), ["mobile-a", "other"]);
    assert_eq!(config.kafka.properties["sasl.password"], "x");
}

#[test]
fn values_are_read_as_people_type_them() {
    let config = with_table(
        r#"shares = "4"
        input = { topics = "a, b,a", layout = "Access_Log", timezone = "asia/shanghai", start = 2026-03-01 }
        subscribers.file = "subscribers.csv"
        window = { size = "1 Day" }
        alert = [{ name = "a", above = "1.5gib" }, { name = "b", above = "99.5 %" }, { name = "c", above = 1_000 }]
        groups = { a = [136, +86] }
        time.grace = "1H"
        http.listen = "localhost:80"
        metrics.subscribers = "Off""#,
    );
    assert_eq!((config.shares, config.input.start), (4, Start::At(1_772_294_400_000)));
    assert_eq!(config.input.topics, ["a", "b"]);
    let zone = TimeZone::get("Asia/Shanghai").unwrap();
    assert_eq!(config.rules.shapes(), [Shape::Calendar { period: Period::Day, zone }]);
    let thresholds: Vec<_> = config.rules.alerts.iter().map(|alert| alert.above).collect();
    assert_eq!(thresholds, [Threshold::Fixed(3 << 29), Threshold::OfQuota(995_000), Threshold::Fixed(1000)]);
    assert_eq!(config.rules.groups.of(&flowtally::record::Subscriber::new("+8613")), Some(0));
    assert_eq!((config.rules.timing.grace, config.rules.timing.max_grace), (3_600_000, 3_600_000));
    assert_eq!(config.http.listen.to_string(), "127.0.0.1:80");
    assert!(matches!(config.metrics.subscribers, Labels::Off));
}

#[test]
fn an_unknown_key_is_shown_with_its_line_and_the_nearest_valid_one() {
    refused("\n[input]\ntopcs = ['a']", 3, r#"unknown key "topcs" in [input]; did you mean "topics"?"#);
    refused("[KAFKA]\nbrokers = 'a:1'", 1, r#"did you mean "kafka"?"#);
    refused("[[windows]]\nsize = '1m'", 1, r#"did you mean "window"?"#);
    refused("[[window]]\nsize = '1m'\nusage-rows = false", 3, r#"did you mean "usage_rows"?"#);
    refused("[input.flows]\n\nnetwork = []", 3, r#"did you mean "networks"?"#);
    refused("[input.fields]\nsubscribr = 'a'", 2, "subscriber");
    refused("[http]\nport = 1", 2, "listen, token, public");
    refused("name = 'a'\nbrokers = 'a:1'", 2, "move it below [kafka]");
    refused("[kafka]\nshares = 2", 2, "move it to the top");
}

#[test]
fn each_bad_value_is_refused_with_its_line_and_the_fix() {
    for (text, line, phrase) in [
        ("name = 'a'\nname = 'b'", 2, "each key once"),
        ("name = 'a b'", 1, "letters, digits"),
        ("shares = 257", 1, "from 1 to 256"),
        ("input = 'a'", 1, "[input]"),
        ("[kafka]\nbrokers = 'http://host:9092'", 2, "HOST:PORT"),
        ("[kafka]\nbrokers = 'host:90920'", 2, "HOST:PORT"),
        ("[input]\ntopics = []", 2, "no input topic"),
        ("[input]\nlayout = 'jsn'", 2, "json"),
        ("[input]\nlayout = 'pmacct'\nflows.networks = ['10.0.0.0/8']", 2, "timezone"),
        ("[input]\nlayout = 'goflow2'\n[input.flows]\nnetworks = ['10.0.0/8']", 4, "10.0.0/8"),
        ("[input]\nlayout = 'json'\ncolumns = 'subscriber'", 3, "remove one"),
        ("[input]\ntimezone = 'Shanghai'", 2, "Asia/Shanghai"),
        ("[input]\nstart = 'beginning'", 2, "earliest, latest"),
        ("[time]\ngrace = 5", 2, "is not a duration"),
        ("[time]\ngrace = '1m'\nmax_grace = '5s'", 3, "less than grace"),
        ("[[window]]\ntop = 3", 1, "no size"),
        ("[[window]]\nsize = '0s'", 2, "not a window size"),
        ("[[window]]\nsize = '1m'\n[[window]]\nsize = '1m'", 3, "a second window"),
        ("[[window]]\nsize = '1m'\nevery = '2m'", 3, "gaps"),
        ("[[window]]\nsize = '1m'\nevery = '0s'", 3, "longer step"),
        ("[[window]]\nsize = '24h'\nevery = '1s'", 3, "10,000"),
        ("[[window]]\nsize = 'month'\nevery = '1d'", 3, "cannot hop"),
        ("[[window]]\nsize = 'day'\nstarts_on = 2", 3, "month"),
        ("[[window]]\nsize = '24h'\ntimezone = 'Asia/Shanghai'", 3, "day, week or month"),
        ("[[window]]\nsize = '1m'\ntop = -1", 3, "from 0 to 10000"),
        ("[[alert]]\nname = 'a'\nwindow = '5m'\nabove = 1", 3, "one of 1m"),
        ("[[alert]]\nname = 'a'\nabove = '1,5 GB'", 3, "not a size"),
        ("[[alert]]\nname = 'a'\nabove = '80%'", 1, "[subscribers] file"),
        ("[[alert]]\nname = 'a'\nabove = 1\nof = 'bytes'", 4, "total_bytes"),
        ("[[alert]]\nname = 'a'\nabove = '1 GB'\nof = 'records'", 3, "not bytes"),
        ("[[alert]]\nname = 'a'\nabove = 1\n[[alert]]\nname = 'a'\nabove = 2", 4, "a second alert"),
        ("[groups]\na = ['1']\nb = ['1']", 1, "keep it in one"),
        ("[output]\ntopic = 'traffic'", 2, "both the output topic and an input topic"),
        ("[input]\ntopics = ['flowtally.state']", 2, "checkpoint"),
        ("[checkpoint]\nevery = '0s'", 2, "1ms"),
        ("[http]\nlisten = '0.0.0.0:9712'", 2, "token"),
        ("[metrics]\nsubscribers = 'pseudonym'", 2, "FLOWTALLY_METRICS_KEY"),
    ] {
        refused(text, line, phrase);
    }
}

#[test]
fn properties_that_would_break_exactly_once_or_cannot_work_are_refused() {
    for (property, phrase) in [
        ("acks = 1", "remove acks"),
        ("'topic.request.required.acks' = 0", "could be lost"),
        ("isolation.level = 'read_uncommitted'", "aborted records"),
        ("auto.offset.reset = 'latest'", "[input] start"),
        ("group.id = 'mine'", "--name"),
        ("sasl.pasword = 'x'", r#"did you mean "sasl.password"?"#),
        ("linger.ms = 'soon'", "linger.ms=soon"),
        ("security.protocol = 'tls'", "sasl_ssl"),
        ("security.protocol = 'sasl_ssl'", "sasl.mechanism"),
        ("sasl.username = 'a'", "security.protocol"),
        ("ssl.truststore.location = 'a.jks'", "ssl.ca.location"),
        ("ssl.ca.location = 'missing.pem'", "missing.pem"),
    ] {
        refused(&format!("[kafka.properties]\n{property}"), 2, phrase);
    }
    let harmless = Config::from_toml("kafka.properties = { acks = 'all', 'queue.buffering.max.ms' = 5 }").unwrap();
    assert_eq!(Vec::from_iter(harmless.kafka.properties), [("linger.ms".into(), "5".into())]);
}

#[test]
fn flags_win_over_variables_and_those_over_the_file() {
    let file = b"name = 'f'\nkafka.brokers = 'file:1'\ninput = { topics = ['file'], columns = 'subscriber' }";
    let said = offline(&[("a.toml", file)], |call| {
        call.envs([("FLOWTALLY_CONFIG", "a.toml"), ("FLOWTALLY_BROKERS", "variable:1"), ("FLOWTALLY_NAME", "")])
            .envs([("FLOWTALLY_TOPICS", "variable"), ("FLOWTALLY_LAYOT", "simple"), ("FLOWTALLY_PORT", "1")])
            .args(["-t", "one", "-t", "two", "--layout", "counters"])
    });
    let said = said.succeeds().says(&["did you mean FLOWTALLY_LAYOUT?"]);
    for phrase in ["variable:1", "one, two", "counters", "f.results"] {
        assert!(said.stdout.contains(phrase) && !said.stderr.contains("PORT"), "{phrase}: {said:?}");
    }
    offline(&[], |call| call.env("FLOWTALLY_TIMEZONE", "Mars")).exits(2).says(&["FLOWTALLY_TIMEZONE: "]);
    offline(&[], |call| call.env("FLOWTALLY_X_ACKS", "0").args(["-X", "request.required.acks=all"])).succeeds();
}

#[test]
fn a_file_means_the_same_however_an_editor_saved_it() {
    let text = "name = 'billing'\r\n[[window]]\r\nname = '分钟'\r\nsize = '1m'\r\n";
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let check = |bytes: &[u8]| offline(&[("a.toml", bytes)], |call| call.args(["-c", "a.toml"]));
    let clean = check(text.replace('\r', "").as_bytes()).succeeds().stdout;
    assert!(clean.contains("分钟"), "{clean}");
    for saved in [text.as_bytes(), format!("\u{feff}{text}").as_bytes(), &utf16] {
        assert_eq!(check(saved).succeeds().stdout, clean);
    }
    check(b"\nname = 'caf\xe9'").exits(2).says(&["a.toml, line 2", "UTF-8"]);
}

#[test]
fn an_alert_for_a_plan_that_nobody_has_is_pointed_out() {
    let config =
        "subscribers.file = 't.csv'\nalert = { name = 'a', above = 1, plans = ['БАЗОВЫЙ', 'glod'] }".as_bytes();
    let said =
        offline(&[("a.toml", config), ("t.csv", TABLE.as_bytes())], |call| call.args(["-c", "a.toml"])).succeeds();
    assert!(said.stdout.contains("plan \"glod\"") && said.stdout.matches("nobody").count() == 1, "{said:?}");
}

#[test]
fn a_java_clients_properties_file_is_understood() {
    let file = b"# from the console\nbootstrap.servers=java:9093\nsecurity.protocol=SASL_SSL\nsasl.mechanism=PLAIN\n\
        sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \\\n  \
        username='alice' \\\n  password=\"a=b c\";\nacks=all\nclient.dns.lookup=use_all_dns_ips\n";
    let said = offline(&[("a.properties", file)], |call| call.args(["-F", "a.properties"])).succeeds().stdout;
    assert!(said.contains("java:9093"), "{said}");
    let login = r#"kafka.properties = { security.protocol = "sasl_ssl", sasl.mechanism = "plain",
        sasl.jaas.config = "PlainLoginModule required username='alice' password=\"a=b c\";" }"#;
    let properties = Config::from_toml(login).unwrap().kafka.properties;
    assert_eq!((&*properties["sasl.username"], &*properties["sasl.password"]), ("alice", "a=b c"));
}

#[test]
fn no_error_shows_a_secret() {
    let files = [
        ("-c", "[http]\ntoken = hunter2"),
        ("-c", "[http]\ntoken = \"hunter2"),
        ("-c", "[http]\ntokn = 'hunter2'"),
        ("-c", "[http]\ntoken = 'hunter2 é'"),
        ("-c", "http = { token = 'hunter2', public = 'maybe' }"),
        ("-c", "[metrics]\nkey = ['hunter2']"),
        ("-c", "kafka.brokers = 'alice:hunter2@host:9092'"),
        ("-c", "kafka.properties.sasl.pasword = 'hunter2'"),
        ("-F", "sasl.password hunter2"),
        ("-F", "sasl.password hunter2=="),
        ("-F", "sasl.password=\nhunter2=="),
        ("-F", "bootstrap.servers=host:1\rsasl.password=hunter2"),
        ("-F", "security.protocol=sasl_ssl sasl.password=hunter2"),
        ("-F", "ssl.keystore.key=hunter2"),
        ("-F", "ssl.truststore.password=hunter2"),
        ("-F", "ssl.key.location=-----BEGIN PRIVATE KEY-----hunter2"),
        ("-F", "sasl.jaas.config=OtherLoginModule required password=\"hunter2\";"),
    ];
    let in_files = files.map(|(flag, text)| offline(&[("a", text.as_bytes())], |call| call.args([flag, "a"])));
    let in_flags = ["hunter2", "sasl.password:hunter2"].map(|pair| offline(&[], |call| call.args(["-X", pair])));
    for said in in_files.into_iter().chain(in_flags) {
        assert!(!format!("{:?}", said.exits(2)).contains(SECRET));
    }
    let secrets = "http.token = 'hunter2'\nmetrics = { subscribers = 'pseudonym', key = 'hunter2' }
        kafka.properties = { security.protocol = 'ssl', ssl.key.password = 'hunter2' }";
    assert!(!format!("{:?}", Config::from_toml(secrets).unwrap()).contains(SECRET));
    assert!(!run(flowtally().args(["run", "--help"]).env("FLOWTALLY_HTTP_TOKEN", SECRET)).stdout.contains(SECRET));
}

#[test]
fn every_command_has_a_manual_page_and_completions() {
    let folder = TempDir::new().unwrap();
    run(flowtally().arg("man").arg(folder.path())).succeeds();
    let completions = run(flowtally().args(["completions", "bash"])).succeeds().stdout;
    let pages = std::fs::read_dir(&folder).unwrap().map(|page| page.unwrap().path());
    let names: Vec<_> = pages.map(|page| page.file_stem().unwrap().to_str().unwrap().to_owned()).collect();
    assert!(names.contains(&"flowtally-run".into()), "{names:?}");
    for name in names {
        let words: Vec<_> = name.split('-').collect();
        assert!(completions.contains(words[words.len() - 1]), "{name} has no completion");
    }
}

#[test]
fn the_systemd_unit_is_valid_and_its_command_is_understood() {
    let folder = TempDir::new().unwrap();
    let unit = include_str!("../../config/flowtally.service");
    let path = folder.path().join("flowtally.service");
    std::fs::write(&path, unit.replace("/usr/local/bin/flowtally", env!("CARGO_BIN_EXE_flowtally"))).unwrap();
    let said = run(Command::new("systemd-analyze").args(["verify", "--man=no"]).arg(path)).succeeds();
    assert!(!said.stderr.contains("flowtally.service"), "{said:?}");
    let start = unit.lines().find(|line| line.starts_with("ExecStart=")).unwrap().replace("/etc/flowtally", "missing");
    run(flowtally().args(start.split(' ').skip(1))).exits(2).says(&["missing/flowtally.toml: cannot read"]);
}
