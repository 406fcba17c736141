// Grafana's own types, joined so that each kind of panel has its own options checked too.

import type * as grafana from "@grafana/schema";
import type * as stat from "@grafana/schema/dist/esm/raw/composable/stat/panelcfg/x/StatPanelCfg_types.gen";
import type * as table from "@grafana/schema/dist/esm/raw/composable/table/panelcfg/x/TablePanelCfg_types.gen";
import type * as series from "@grafana/schema/dist/esm/raw/composable/timeseries/panelcfg/x/TimeSeriesPanelCfg_types.gen";

interface Panel<Type extends string, Options, Custom> extends Omit<grafana.Panel, "options" | "fieldConfig"> {
  type: Type;
  title: string;
  description: string;
  options: Partial<Options>;
  fieldConfig: {
    defaults: Omit<grafana.FieldConfig, "custom"> & { unit: string; custom?: Partial<Custom> };
    overrides: grafana.FieldConfigSource["overrides"];
  };
}

export interface Dashboard extends Omit<grafana.Dashboard, "panels"> {
  uid: string;
  panels: (
    | Panel<"stat", stat.Options, object>
    | Panel<"table", table.Options, grafana.TableFieldOptions>
    | Panel<"timeseries", series.Options, series.FieldConfig>
  )[];
}
