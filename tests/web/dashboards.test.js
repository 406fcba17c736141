// Checks the shipped dashboards against a JSON schema made from Grafana's own types.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import Ajv from "ajv";
import { createGenerator } from "ts-json-schema-generator";

const folder = new URL("../../config/grafana/dashboards/", import.meta.url);
const read = (name) => JSON.parse(readFileSync(new URL(name, folder), "utf8"));
const schema = createGenerator({ path: "dashboard.ts", tsconfig: "tsconfig.json", expose: "none" }).createSchema(
  "Dashboard",
);
const ajv = new Ajv({ strict: false });
const fits = ajv.compile(schema);

for (const name of readdirSync(folder)) {
  test(`${name} fits Grafana's schema`, () =>
    assert.ok(fits(read(name)), ajv.errorsText(fits.errors, { separator: "\n" })));
}

test("the schema refuses what Grafana would ignore", () => {
  for (const spoil of [
    (panel) => (panel.options.tooltip.mode = "all"),
    (panel) => (panel.fieldConfig.defaults.custom.fillOpasity = 10),
    (panel) => delete panel.fieldConfig.defaults.unit,
    (panel) => delete panel.description,
  ]) {
    const dashboard = read("traffic.json");
    spoil(dashboard.panels.find((panel) => panel.type === "timeseries"));
    assert.ok(!fits(dashboard), String(spoil));
  }
});
