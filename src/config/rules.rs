//! `[[window]]`, `[[alert]]`, `[groups]`, `[time]` and `[limits]`: what the engine keeps and publishes.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::tree::{Node, Table};
use super::{Input, Result, parse};
use crate::engine::{Alert, Groups, Limits, Period, Rules, Shape, Threshold, Timing, Window};
use crate::record::{Mapping, Measure, Millis};

/// The most hopping windows that may hold one record.
const MAX_OVERLAP: Millis = 10_000;

pub fn read(root: &Table, input: &Input, has_subscriber_table: bool) -> Result<Rules> {
    let default = Rules::default();
    let windows = each_once(root.list("window"), |node| window(node, &input.zone), |window| &window.name)?;
    let windows = if windows.is_empty() { default.windows } else { windows };
    Ok(Rules {
        alerts: each_once(root.list("alert"), |node| alert(node, &windows, has_subscriber_table), |alert| &alert.name)?,
        windows,
        groups: root.read("groups", |node| groups(node, &input.mapping))?.unwrap_or_default(),
        timing: timing(root, default.timing)?,
        limits: limits(root, default.limits)?,
    })
}

fn each_once<T>(nodes: &[Node], read: impl Fn(&Node) -> Result<T>, name: fn(&T) -> &String) -> Result<Vec<T>> {
    let mut all = Vec::new();
    for node in nodes {
        let one = read(node)?;
        if all.iter().any(|other| name(other) == name(&one)) {
            return Err(node.error(format!(
                "a second {} is named {:?}; give it a `name` of its own",
                node.key,
                name(&one)
            )));
        }
        all.push(one);
    }
    Ok(all)
}

/// Names go into rows, labels and URLs.
fn name(text: &str) -> Result<String, String> {
    match text.trim() {
        name if (1..=100).contains(&name.len()) && !name.contains(char::is_control) => Ok(name.into()),
        _ => Err(format!("{text:?} cannot be a name; write 1 to 100 bytes of text on one line")),
    }
}

fn window(node: &Node, input_zone: &TimeZone) -> Result<Window> {
    let table = node.table()?;
    let size =
        table.get("size").ok_or_else(|| node.error("this window has no size; add one, such as size = \"1m\""))?;
    let own_zone = table.read("timezone", |zone| zone.parsed(parse::zone))?;
    let mut shape = size.parsed(|size| parse::shape(size, own_zone.as_ref().unwrap_or(input_zone)))?;
    if let Some(every) = table.get("every").filter(|every| every.text().ok() != size.text().ok()) {
        shape = hopping(size, every)?;
    }
    if let Some(day) = table.get("starts_on") {
        let Shape::Calendar { period: Period::Month { starts_on }, .. } = &mut shape else {
            return Err(day.error("starts_on moves a month's first day; remove it, or write size = \"month\""));
        };
        *starts_on = day.number(1..=31)?;
    }
    if let (Shape::Fixed { every, .. }, Some(zone), Some(node)) = (&shape, own_zone, table.get("timezone"))
        && !is_aligned(*every, &zone)
    {
        return Err(node.error(
            "windows of a fixed length count from midnight UTC; remove timezone, or make the size day, week or month",
        ));
    }
    Ok(Window {
        name: table.get("name").unwrap_or(size).parsed(name)?,
        shape,
        top: table.read("top", |top| top.number(0..=Window::MAX_TOP))?.unwrap_or(10),
        usage_rows: table.read("usage_rows", Node::boolean)?.unwrap_or(true),
    })
}

fn hopping(size: &Node, every: &Node) -> Result<Shape> {
    let Ok(length) = size.parsed(parse::duration) else {
        return Err(every.error("calendar windows cannot hop; remove `every`, or make the size a duration such as 24h"));
    };
    let (step, said, size) = (every.parsed(parse::duration)?, every.text()?, size.text()?);
    if step > length {
        Err(every.error(format!("every = {said:?} would leave gaps between windows of {size}; use at most the size")))
    } else if step * MAX_OVERLAP < length {
        Err(every.error(format!("every = {said:?} puts a record in over 10,000 windows of {size}; use a longer step")))
    } else {
        Ok(Shape::Fixed { size: length, every: step })
    }
}

/// Whether steps counted from midnight UTC also meet the zone's midnight, in winter and in summer.
fn is_aligned(step: Millis, zone: &TimeZone) -> bool {
    let seasons = [Timestamp::constant(1_767_225_600, 0), Timestamp::constant(1_782_864_000, 0)];
    seasons.into_iter().all(|time| Millis::from(zone.to_offset(time).seconds()) * 1000 % step == 0)
}

fn alert(node: &Node, windows: &[Window], has_subscriber_table: bool) -> Result<Alert> {
    let table = node.table()?;
    let required = |key, example: &str| {
        table.get(key).ok_or_else(|| node.error(format!("this alert has no `{key}`; add {key} = {example:?}")))
    };
    let window = match windows {
        [only] if table.get("window").is_none() => only.name.clone(),
        _ => required("window", &windows[0].name)?.parsed(|name| {
            let names: Vec<_> = windows.iter().map(|window| window.name.as_str()).collect();
            let known = names.contains(&name.trim()).then(|| name.trim().to_owned());
            known.ok_or_else(|| format!("no window is named {name:?}; add it, or use one of {}", names.join(", ")))
        })?,
    };
    let alert = Alert {
        name: required("name", "heavy")?.parsed(name)?,
        window,
        of: table.read("of", |of| of.choice(&Measure::ALL.map(|sum| (sum.name(), sum))))?.unwrap_or_default(),
        above: required("above", "500 MB")?.parsed(threshold)?,
        plans: table.read("plans", Node::texts)?.iter().flatten().map(|plan| plan.to_lowercase()).collect(),
    };
    let counts_bytes = matches!(alert.of, Measure::UpBytes | Measure::DownBytes | Measure::TotalBytes);
    let above = required("above", "")?;
    if !counts_bytes && above.text()?.trim().ends_with(['B', 'b', '%']) {
        return Err(above.error(format!("{} are not bytes; write a number, such as above = 1000", alert.of.name())));
    }
    if !has_subscriber_table && alert.needs_terms() {
        return Err(node.error("quotas and plans come from the subscriber table; name it in `[subscribers] file`"));
    }
    Ok(alert)
}

fn threshold(text: &str) -> Result<Threshold, String> {
    let Some(percent) = text.trim().strip_suffix('%') else {
        return match parse::bytes(text)? {
            0 => Err(format!("every subscriber is above {text:?}; write a larger size, such as \"500 MB\"")),
            bytes => Ok(Threshold::Fixed(bytes)),
        };
    };
    let millionths = percent.trim().parse::<f64>().map(|percent| (percent * 10_000.0).round());
    match millionths {
        Ok(part @ 1.0..=1e9) => Ok(Threshold::OfQuota(part as u32)),
        _ => Err(format!("{text:?} is not a part of a quota; write it as \"80%\" or \"99.5%\"")),
    }
}

fn groups(node: &Node, mapping: &Mapping) -> Result<Groups> {
    let prefix = |text: &str| match text.trim() {
        "" => Err("an empty prefix would match everyone; remove it, as the rest is the group \"other\""),
        prefix => Ok(mapping.subscriber(prefix).to_string()),
    };
    let group = |group: &Node| {
        let prefixes = group.list().iter().map(|item| item.parsed(prefix)).collect::<Result<_>>()?;
        Ok((name(&group.key).map_err(|why| group.error(why))?, prefixes))
    };
    Groups::new(node.entries()?.iter().map(group).collect::<Result<Vec<_>>>()?).map_err(|why| node.error(why))
}

fn timing(root: &Table, default: Timing) -> Result<Timing> {
    let table = root.section("time")?;
    let duration = |key| table.read(key, |node| node.parsed(parse::duration));
    let grace = duration("grace")?.unwrap_or(default.grace);
    let max_grace = duration("max_grace")?.unwrap_or(default.max_grace.max(grace));
    if let Some(node) = table.get("max_grace").filter(|_| max_grace < grace && table.get("grace").is_some()) {
        return Err(node.error(format!("max_grace = {:?} is less than grace; raise it, or lower grace", node.text()?)));
    }
    Ok(Timing { grace: grace.min(max_grace), max_grace, idle: duration("idle")?.unwrap_or(default.idle) })
}

fn limits(root: &Table, default: Limits) -> Result<Limits> {
    let table = root.section("limits")?;
    let count = |key| table.read(key, |node| node.number(1..=1_000_000_000_000));
    Ok(Limits {
        entries: count("entries")?.unwrap_or(default.entries),
        replay_entries: count("replay_entries")?.unwrap_or(default.replay_entries),
    })
}
