//! Headless Chromium, driven through chromedriver's WebDriver protocol.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

pub const TAB: &str = "\u{E004}";
pub const ENTER: &str = "\u{E007}";
pub const RIGHT: &str = "\u{E014}";

pub struct Browser {
    agent: ureq::Agent,
    session: String,
    _driver: Service,
}

impl Browser {
    pub fn open(url: &str) -> Self {
        let port = free_port();
        let driver = Service::spawn(Command::new("chromedriver").arg(format!("--port={port}")), port);
        driver.get("/status");
        let mut flags = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--no-first-run",
        ];
        if run(Command::new("id").arg("-u")).stdout.trim() == "0" {
            flags.push("--no-sandbox");
        }
        let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
        let mut browser = Self { agent, session: driver.url("/session"), _driver: driver };
        let wishes = json!({ "goog:chromeOptions": { "args": flags }, "goog:loggingPrefs": { "browser": "ALL" } });
        let session = browser.post("", json!({ "capabilities": { "alwaysMatch": wishes } }));
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser.emulate(1280, 900, "light");
        browser.post("/url", json!({ "url": url }));
        browser
    }

    fn post(&self, path: &str, body: Value) -> Value {
        let mut response = self.agent.post(format!("{}{path}", self.session)).send(body.to_string()).unwrap();
        let text = response.body_mut().read_to_string().unwrap();
        assert!(response.status().is_success(), "{path} {body}: {text}");
        serde_json::from_str::<Value>(&text).unwrap()["value"].take()
    }

    pub fn emulate(&self, width: u32, height: u32, scheme: &str) {
        let devtools = |command, params| self.post("/goog/cdp/execute", json!({ "cmd": command, "params": params }));
        let screen = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        devtools("Emulation.setDeviceMetricsOverride", screen);
        devtools(
            "Emulation.setEmulatedMedia",
            json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] }),
        );
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    /// The text of each visible element that matches.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({selector:?})]");
        serde_json::from_value(
            self.evaluate(&format!("{all}.filter(e => e.checkVisibility()).map(e => e.textContent)")),
        )
        .unwrap()
    }

    #[track_caller]
    pub fn wait_for(&self, selector: &str, texts: &[&str]) {
        wait_until(&format!("{selector} to show {texts:?}"), || self.texts(selector) == texts);
    }

    #[track_caller]
    pub fn wait_for_phrase(&self, selector: &str, phrase: &str) {
        wait_until(&format!("{selector} to say {phrase:?}"), || self.texts(selector).concat().contains(phrase));
    }

    /// Presses keys, wherever the focus is.
    pub fn press(&self, keys: &str) {
        let strokes =
            keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key })));
        let keyboard = json!({ "type": "key", "id": "keyboard", "actions": strokes.collect::<Value>() });
        self.post("/actions", json!({ "actions": [keyboard] }));
    }

    #[track_caller]
    pub fn tab_to(&self, selector: &str) {
        let reached = (0..40).any(|_| {
            self.press(TAB);
            self.evaluate(&format!("document.activeElement.matches({selector:?})")) == true
        });
        assert!(reached, "the keyboard cannot reach {selector}");
    }

    /// Script errors, policy violations and failed requests since the last call.
    pub fn complaints(&self) -> Vec<String> {
        let log = self.post("/se/log", json!({ "type": "browser" }));
        let entries = log.as_array().unwrap().iter().filter(|entry| entry["level"] == "SEVERE");
        entries.map(|entry| entry["message"].to_string()).collect()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Killing the driver alone would leave Chromium running.
        let _ = self.agent.delete(&self.session).call();
    }
}
