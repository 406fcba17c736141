//! Tries a setup stage by stage, in the order in which `run` would meet each problem. It only reads.

mod estimate;
mod requirements;
mod sample;
mod suggest;

use std::io::{self, Write};
use std::net::TcpListener;

use anyhow::{anyhow, ensure};

pub use self::requirements::requirements;
use self::sample::Sample;
use crate::config::Config;
use crate::engine::Counts;
use crate::kafka::{Admin, Cluster, Description, Resource};
use crate::report::counted;
use crate::service::{Need, Options, Topics, ties};

/// Prints each stage as it ends. Returns the names of those that failed.
pub fn run(config: &Config, offline: bool, out: &mut impl Write) -> io::Result<Vec<&'static str>> {
    let mut marks = Marks { out, failed: Vec::new() };
    let notes = [Some(settings(config)), subscriber_table(config), (!offline).then(|| listener(config))];
    let clash = Cluster::new(config).try_clients().err().map(|error| Err(error.into()));
    if marks.stage("config", notes.into_iter().flatten().map(Ok).chain(clash))? && !offline {
        online(config, &mut marks)?;
    }
    Ok(marks.failed)
}

fn online(config: &Config, marks: &mut Marks<impl Write>) -> io::Result<()> {
    let admin = match Admin::connect(Cluster::new(config)) {
        Ok(admin) => admin,
        Err(error) => return marks.stage("connection", [Err(error.into())]).map(drop),
    };
    let answers = admin.try_timeouts().map(|()| format!("Kafka answers at {}", config.kafka.brokers));
    marks.stage("connection", [answers.map_err(Into::into)])?;
    if !marks.stage("rights", [rights(config, &admin)])? {
        return Ok(());
    }
    let inputs = admin.require(&config.input.topics);
    let mut findings: Vec<_> = match &inputs {
        Ok(inputs) => inputs.iter().map(|input| input_topic(config, &admin, input)).collect(),
        Err(error) => vec![Err(error.clone().into())],
    };
    findings.extend(Topics::needs(config).iter().map(|need| own_topic(config, &admin, need)));
    marks.stage("topics", findings)?;
    let Ok(inputs) = inputs else { return Ok(()) };
    marks.stage("checkpoint", [checkpoint(config, &admin, &inputs)])?;
    match Sample::take(config, &admin, &inputs) {
        Ok(sample) if marks.stage("records", [sample.judge(config)])? => {
            if let Some(absent) = sample.counts.absent_direction(&Counts::default()) {
                marks.line('!', "directions", &absent)?;
            }
            marks.stage("output", [Ok(estimate::rows_a_day(&config.rules, &sample.traffic))]).map(drop)
        }
        Ok(_) => Ok(()),
        Err(error) => marks.stage("records", [Err(error.into())]).map(drop),
    }
}

struct Marks<W> {
    out: W,
    failed: Vec<&'static str>,
}

impl<W: Write> Marks<W> {
    /// Returns whether the stage has passed: none of its findings is an error.
    fn stage(
        &mut self,
        name: &'static str,
        findings: impl IntoIterator<Item = anyhow::Result<String>>,
    ) -> io::Result<bool> {
        let (good, bad): (Vec<_>, Vec<_>) = findings.into_iter().partition(Result::is_ok);
        let has_passed = bad.is_empty();
        let shown = if has_passed { good } else { bad }.into_iter();
        let text = shown.map(|finding| finding.unwrap_or_else(|error| format!("{error:#}"))).collect::<Vec<_>>();
        self.failed.extend((!has_passed).then_some(name));
        self.line(if has_passed { '✓' } else { '✗' }, name, &text.join("\n"))?;
        Ok(has_passed)
    }

    fn line(&mut self, mark: char, name: &str, text: &str) -> io::Result<()> {
        writeln!(self.out, "{mark} {name:<12}{}", text.replace('\n', &format!("\n{:14}", "")))
    }
}

fn settings(config: &Config) -> String {
    let Config { kafka, input, rules, output, .. } = config;
    let layout = input
        .mapping
        .spec()
        .columns
        .clone()
        .unwrap_or_else(|| input.mapping.spec().layout.unwrap_or_default().to_string());
    let protocol = kafka.properties.get("security.protocol").map_or("plaintext".into(), |name| name.to_lowercase());
    let list = |names: Vec<&str>| if names.is_empty() { "none".into() } else { names.join(", ") };
    format!(
        "reads {} at {} ({protocol}) as {layout}, in the zone {}\nwindows: {}; alerts: {}; groups: {}\nwrites {} and {}",
        input.topics.join(", "),
        kafka.brokers,
        input.zone.iana_name().unwrap_or("UTC"),
        list(rules.windows.iter().map(|window| &*window.name).collect()),
        list(rules.alerts.iter().map(|alert| &*alert.name).collect()),
        list(rules.groups.names().iter().map(String::as_str).collect()),
        output.topic,
        output.rejects,
    )
}

/// No failure, as the service may be running already, or be meant for another machine.
fn listener(config: &Config) -> String {
    let address = config.http.listen;
    match TcpListener::bind(address) {
        Ok(_) => format!("serves at {address}"),
        Err(error) => format!("cannot serve at {address} now: {error}; unless this service has it, change --listen"),
    }
}

/// An alert for a plan that nobody has is valid, as the table may change, but more often it is a slip.
fn subscriber_table(config: &Config) -> Option<String> {
    let table = config.input.mapping.table()?;
    let mut text = format!("the subscriber table has {} rows", table.rows());
    if table.ends_in_mid_line() {
        text += "\nend its last row with a line break, or `run` takes each changed version for cut, and waits a minute";
    }
    for alert in &config.rules.alerts {
        let unknown = alert.plans.iter().filter(|plan| !table.plans().contains(plan));
        text.extend(unknown.map(|plan| format!("\nnobody in it has the plan {plan:?} of the alert {:?}", alert.name)));
    }
    Some(text)
}

fn rights(config: &Config, admin: &Admin) -> anyhow::Result<String> {
    let (mut lacking, mut untold) = (String::new(), Vec::new());
    for (resource, wanted) in requirements::acls(config) {
        match admin.lacking(&resource, wanted)? {
            Some(operations) => {
                lacking.extend(operations.iter().map(|op| format!("this user lacks {op:?} on {resource}\n")))
            }
            None if matches!(resource, Resource::TransactionalId(_)) => {}
            None => untold.push(resource.to_string()),
        }
    }
    ensure!(lacking.is_empty(), "{lacking}`flowtally check --requirements` lists the ACLs to ask for");
    let untold = untold.iter().map(|resource| format!("{resource}, ")).collect::<String>();
    Ok(format!("none is lacking\nKafka tells these only when they are used: {untold}the transactional ids"))
}

fn describe(topic: &Description) -> String {
    format!("{} has {}", topic.topic, counted(topic.partition_count as u64, "partition"))
}

fn input_topic(config: &Config, admin: &Admin, input: &Description) -> anyhow::Result<String> {
    let doubt = Topics::check_input(admin, config, &input.topic)?;
    Ok(describe(input) + &doubt.map(|doubt| format!("\n{doubt}")).unwrap_or_default())
}

fn checkpoint(config: &Config, admin: &Admin, inputs: &[Description]) -> anyhow::Result<String> {
    ties::refuse_second_first_start(admin, config, inputs)?;
    let exists = ties::rehearse(admin, config, &Options::default(), || admin.has_members(&config.shares_group()))?;
    Ok(if exists { "it belongs to these topics" } else { "there is none, so this is a first start" }.into())
}

fn own_topic(config: &Config, admin: &Admin, need: &Need) -> anyhow::Result<String> {
    if let Some(found) = admin.describe(&[&need.topic])?.pop().flatten() {
        need.check(config, &found, &admin.settings(&need.topic)?)?;
        return Ok(format!("{} and the right settings", describe(&found)));
    }
    need.could_create(admin, config).map_err(|error| anyhow!("{} does not exist, and {error}", need.topic))?;
    Ok(format!("{} will be created on the first start", need.topic))
}
