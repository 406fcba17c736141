//! Who uses how much, and when.

use std::f64::consts::TAU;

use crate::record::Millis;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Traffic")]
pub struct Traffic {
    /// The same seed gives the same traffic
    #[arg(long, default_value_t = Traffic::default().seed)]
    pub seed: u64,
    /// How many subscribers to draw from
    #[arg(long, value_name = "N", default_value_t = Traffic::default().subscribers)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1_000_000_000))]
    pub subscribers: u32,
    /// How records are spread over the subscribers
    #[arg(long, value_enum, default_value_t)]
    pub spread: Spread,
    /// How many of the subscribers take turns at large downloads
    #[arg(long, value_name = "N", default_value_t = Traffic::default().heavy)]
    pub heavy: u32,
    /// What subscribers look like; flows always have addresses
    #[arg(long, value_enum, default_value_t)]
    pub keys: Keys,
    /// Date each record up to this long before it is written
    #[arg(skip)]
    pub disorder: Millis,
}

impl Default for Traffic {
    fn default() -> Self {
        Self { seed: 1, subscribers: 10_000, spread: Spread::Skewed, heavy: 5, keys: Keys::Phone, disorder: 2_000 }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Spread {
    /// Close to Zipf(1): the nth subscriber has about 1/n of the first one's records
    #[default]
    #[value(alias = "zipf")]
    Skewed,
    /// Every subscriber is as likely as any other
    Even,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Keys {
    /// 11 digits
    #[default]
    Phone,
    /// User names of 34 bytes
    Name,
}

/// One stretch of one subscriber's traffic.
pub(super) struct Event {
    pub arrival: Millis,
    /// At or before `arrival`.
    pub time: Millis,
    /// From 0, below [`Traffic::subscribers`].
    pub subscriber: u32,
    pub up_packets: u64,
    pub down_packets: u64,
    pub up_bytes: u64,
    pub down_bytes: u64,
    /// Random bits, for the fields that nothing sums.
    pub noise: u64,
}

pub(super) struct Model {
    traffic: Traffic,
    random: fastrand::Rng,
    log_subscribers: f64,
    /// A minute since the epoch, and its [`daily_curve`].
    curve: (Millis, f64),
}

/// One record in this many is a heavy user's.
const HEAVY_ODDS: u32 = 500;
/// How long each heavy user has the largest downloads.
const HEAVY_TURN: Millis = 20_000;

impl Model {
    pub fn new(traffic: Traffic) -> Self {
        let log_subscribers = (f64::from(traffic.subscribers) + 1.0).log2();
        Self { random: fastrand::Rng::with_seed(traffic.seed), traffic, log_subscribers, curve: (0, daily_curve(0)) }
    }

    pub fn next(&mut self, now: Millis) -> Event {
        let minute = now.div_euclid(60_000);
        if self.curve.0 != minute {
            self.curve = (minute, daily_curve(minute));
        }
        let (subscriber, weight) = self.subscriber(now);
        let random = &mut self.random;
        // Cubing makes most transfers small and a few large.
        let down_packets = (random.f64().powi(3) * 200.0 * self.curve.1 * weight) as u64 + 1;
        let up_packets = down_packets / 2 + random.u64(1..8);
        Event {
            arrival: now,
            time: now - random.i64(0..=self.traffic.disorder),
            subscriber,
            up_packets,
            down_packets,
            up_bytes: random.u64(up_packets * 52..up_packets * 300),
            down_bytes: random.u64(down_packets * 400..down_packets * 1500),
            noise: random.u64(..),
        }
    }

    /// A subscriber, and how many times the usual size their transfer is.
    fn subscriber(&mut self, now: Millis) -> (u32, f64) {
        let Traffic { subscribers, spread, heavy, .. } = self.traffic;
        let heavy = heavy.min(subscribers);
        if heavy > 0 && self.random.u32(..HEAVY_ODDS) == 0 {
            let which = self.random.u32(..heavy);
            let has_turn = now.div_euclid(HEAVY_TURN).rem_euclid(heavy.into()) == Millis::from(which);
            // They come from the quiet end, so that they stand out by bytes and not by records.
            return (subscribers - 1 - which, if has_turn { 600.0 } else { 60.0 });
        }
        let subscriber = match spread {
            Spread::Skewed => ((self.random.f64() * self.log_subscribers).exp2() as u32 - 1).min(subscribers - 1),
            Spread::Even => self.random.u32(..subscribers),
        };
        (subscriber, 1.0)
    }
}

/// Scales transfers from 0.4 at 06:00 UTC to 1.6 at 18:00.
pub fn daily_curve(minute: Millis) -> f64 {
    1.0 - 0.6 * (TAU * minute.rem_euclid(1440) as f64 / 1440.0).sin()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn events(traffic: Traffic, now: Millis) -> impl Iterator<Item = Event> {
        let mut model = Model::new(traffic);
        (0..100_000).map(move |_| model.next(now))
    }

    #[test]
    fn skewed_traffic_gives_each_tenfold_of_ranks_the_same_share() {
        let mut shares = [0; 4];
        for event in events(Traffic { subscribers: 9_999, heavy: 0, ..Traffic::default() }, 0) {
            shares[(event.subscriber + 1).ilog10() as usize] += 1;
        }
        assert!(shares.iter().all(|share| (24_000..26_000).contains(share)), "{shares:?}");
    }

    #[test]
    fn evenings_are_busier_than_mornings() {
        let bytes = |hour: Millis| -> u64 {
            events(Traffic { heavy: 0, ..Traffic::default() }, hour * 3_600_000).map(|event| event.down_bytes).sum()
        };
        assert!(bytes(18) > 3 * bytes(6));
    }

    #[test]
    fn heavy_users_take_turns_at_the_top() {
        let leader = |now| {
            let mut bytes = vec![0; 10_000];
            events(Traffic::default(), now).for_each(|event| bytes[event.subscriber as usize] += event.down_bytes);
            (0..10_000).max_by_key(|&subscriber| bytes[subscriber]).unwrap()
        };
        assert_eq!([leader(0), leader(HEAVY_TURN)], [9_999, 9_998]);
    }
}
