//! Builds one scrape's series from plain values. Nothing outlives the scrape, so no series can linger.

use prometheus::TextEncoder;
use prometheus::proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType};

#[derive(Default)]
pub struct Exposition(Vec<MetricFamily>);

pub struct Family<'a>(&'a mut MetricFamily);

impl Exposition {
    /// Finds or begins the metric `flowtally_NAME`. It is a counter if its name ends in `_total`, else a gauge.
    pub fn metric(&mut self, name: &str, help: &str) -> Family<'_> {
        let name = format!("flowtally_{name}");
        let index = self.0.iter().position(|family| family.name() == name).unwrap_or_else(|| {
            let mut family = MetricFamily::default();
            family.set_field_type(if name.ends_with("_total") { MetricType::COUNTER } else { MetricType::GAUGE });
            family.set_name(name);
            family.set_help(help.into());
            self.0.push(family);
            self.0.len() - 1
        });
        Family(&mut self.0[index])
    }

    /// The text format, with the process's own metrics.
    pub fn finish(mut self) -> String {
        self.0.retain(|family| !family.get_metric().is_empty());
        self.0.extend(prometheus::gather());
        TextEncoder::new().encode_to_string(&self.0).expect("every family has a name and a series")
    }
}

impl Family<'_> {
    pub fn count(&mut self, labels: &[(&str, &str)], value: u64) -> &mut Self {
        self.set(labels, value as f64)
    }

    pub fn set(&mut self, labels: &[(&str, &str)], value: f64) -> &mut Self {
        let pair = |&(name, value): &(&str, &str)| {
            let mut pair = LabelPair::default();
            pair.set_name(name.into());
            pair.set_value(value.into());
            pair
        };
        let mut metric = Metric::from_label(labels.iter().map(pair).collect());
        if self.0.get_field_type() == MetricType::COUNTER {
            let mut counter = Counter::default();
            counter.set_value(value);
            metric.set_counter(counter);
        } else {
            let mut gauge = Gauge::default();
            gauge.set_value(value);
            metric.set_gauge(gauge);
        }
        self.0.mut_metric().push(metric);
        self
    }
}
