//! The live page in real Chromium.

mod browser;

use browser::{Browser, ENTER, RIGHT};

use crate::http::{AWKWARD_NAMES, LONG_WINDOW, two_instances};
use crate::support::*;

#[test]
fn the_page_shows_live_figures_and_works_by_keyboard() {
    let config = format!(
        "{LONG_WINDOW}\n[[window]]\nsize = '1s'\n[[alert]]\nname = 'heavy'\nwindow = 'long'\nabove = '1 GB'\n\
         [time]\ngrace = '1s'"
    );
    let job = Job::new(1).with(&config);
    let mut ann = Record::new("ann", now(), 500_000_000);
    ann.usage.down_bytes = 1_500_000_000;
    let service = job.start(&[]);
    service.wait_ready();
    let page = Browser::open(&service.url("/"));
    page.wait_for("#top-empty", &["No traffic in this window yet."]);
    page.wait_for("#alerts-note", &["Nobody is over a threshold."]);

    job.produce(&[ann, Record::new("bob", now(), 1_000_000)]);
    page.wait_for("#top-rows .who", &["ann", "bob"]);
    assert_eq!(page.texts("#top-rows .total"), ["2.00 GB", "1.00 MB"]);
    assert_eq!(page.texts("#top-rows .split"), ["↓ 75% ↑ 25%", "↓ 0% ↑ 100%"]);
    page.wait_for("#alert-rows .why", &["heavy: over 1.00 GB in long"]);
    page.wait_for("#health", &["Counting, and up to date."]);
    let chart_rises = "new Set([...document.querySelector('#chart polyline').points].map(p => p.y)).size > 1";
    wait_until("the chart to show the traffic", || page.evaluate(chart_rises) == true);

    // The focus stays with its subscriber when the ranks change.
    page.tab_to("#top-rows li:nth-child(2) .who");
    job.produce(&[Record::new("bob", now(), 3_000_000_000)]);
    page.wait_for("#top-rows .who", &["bob", "ann"]);
    page.press(ENTER);
    page.wait_for("#lookup-note", &["Usage of bob"]);
    assert_eq!(page.texts("#lookup-rows tr:last-child > *"), ["All time", "0 B", "3.00 GB", "3.00 GB"]);

    page.tab_to("#windows input");
    page.press(RIGHT);
    page.wait_for("#windows :checked + span", &["1s"]);
    page.wait_for("#top-rows .who", &[]);
    assert_eq!(page.complaints(), [""; 0]);

    page.tab_to("#subscriber");
    page.press(&format!("nobody{ENTER}"));
    page.wait_for("#lookup-note", &["Subscriber \"nobody\" has never been seen."]);

    service.stop();
    page.wait_for_phrase("#health", "does not answer");
}

#[test]
fn names_stay_text_and_the_page_fits_a_phone_in_light_and_dark() {
    let job = Job::new(1).with(&format!("{LONG_WINDOW}\n[[alert]]\nname = 'any'\nwindow = 'long'\nabove = '1 B'"));
    let long = "w".repeat(128);
    let names = [&AWKWARD_NAMES[..], &[&long]].concat();
    job.produce(&names.iter().zip(0..).map(|(name, n)| Record::new(name, now(), 100 - n)).collect::<Vec<_>>());
    let service = job.start(&[]);
    service.wait_ready();
    let page = Browser::open(&service.url("/"));
    page.wait_for("#top-rows .who", &names);
    page.wait_for("#alert-rows .who", &names);
    for name in &names {
        page.tab_to("#top-rows .who");
        page.press(ENTER);
        page.wait_for("#lookup-note", &[&format!("Usage of {name}")]);
    }

    let backgrounds = ["light", "dark"].map(|scheme| {
        page.emulate(340, 700, scheme);
        assert_eq!(page.evaluate("document.documentElement.scrollWidth <= innerWidth"), true, "it scrolls sideways");
        page.evaluate("getComputedStyle(document.body).backgroundColor")
    });
    assert_ne!(backgrounds[0], backgrounds[1]);
    assert_eq!(page.complaints(), [""; 0]);
    let hosts =
        page.evaluate("[...new Set(performance.getEntriesByType('resource').map(r => new URL(r.name).origin))]");
    assert_eq!(hosts, serde_json::json!([service.url("")]));
}

#[test]
fn with_a_token_the_page_asks_for_it_first() {
    let job = Job::new(1).with(&format!("http.token = 'open-sesame'\n{LONG_WINDOW}"));
    job.produce(&[Record::new("ann", now(), 100)]);
    let service = job.start(&[]);
    service.wait_ready();
    let page = Browser::open(&service.url("/"));
    page.wait_for("#health", &["A token is needed."]);
    page.press(&format!("guess{ENTER}"));
    page.wait_for("#token-error", &["That token is wrong."]);
    page.press(&format!("open-sesame{ENTER}"));
    page.wait_for("#top-rows .who", &["ann"]);
}

#[test]
fn the_page_says_which_shares_it_shows() {
    let job = Job::new(2).with(&format!("shares = 2\n{LONG_WINDOW}"));
    let [_first, second] = two_instances(&job);
    let page = Browser::open(&second.url("/"));
    page.wait_for_phrase("#shares", "only share 1, of 2 in all");
    page.tab_to("[name=state]");
    page.press(RIGHT);
    page.wait_for_phrase("#top-empty", "kept by share 0");
}
