//! Follows `docs/tutorial.md` word for word, apart from addresses and names.

use crate::docs::blocks;
use crate::sum::Desk;
use crate::support::*;

#[test]
fn the_tutorial_leads_from_a_file_to_an_alert() {
    let page = include_str!("../../docs/tutorial.md");
    let config = blocks(page, "toml").next().unwrap();
    let config = config.replace("localhost:9092", &Kafka::shared().brokers).replace("tutorial", &unique("tutorial"));
    let desk = Desk::new().with("flowtally.toml", config);
    let sh = |block: &str| desk.sh(&format!("set -e; {block}")).succeeds().stdout;
    let [file, kafka, start, record, proof] = blocks(page, "sh").collect::<Vec<_>>()[..] else {
        panic!("the tutorial has other steps");
    };

    let top = sh(file);
    assert_eq!(top.lines().count(), 3);
    assert!(sh(kafka).ends_with(&top));

    let words = start.split_whitespace().skip(1).take_while(|word| *word != "&");
    let service = Service::start(flowtally().args(words).current_dir(desk.path("")));
    service.wait_ready();
    sh(record);
    service.wait_until("the alert", || service.get("/api/v1/alerts").1.contains("13700000001"));
    assert!(sh(proof).contains("2000000000000"));
}
