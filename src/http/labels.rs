//! How a subscriber appears in a metric's label.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::config::Labels;
use crate::record::Subscriber;

/// `None` when subscribers are kept out of metrics.
pub fn label(labels: &Labels, subscriber: &Subscriber) -> Option<String> {
    match labels {
        Labels::Plain => Some(subscriber.to_string()),
        _ => pseudonym(labels, subscriber),
    }
}

/// The first 96 bits of an HMAC-SHA-256, in hex. A hash without a key could be undone by trying every phone number.
pub fn pseudonym(labels: &Labels, subscriber: &Subscriber) -> Option<String> {
    let Labels::Pseudonym(key) = labels else { return None };
    let mut mac = Hmac::<Sha256>::new_from_slice(key.expose().as_bytes()).expect("HMAC takes a key of any length");
    subscriber.with_bytes(|bytes| mac.update(bytes));
    let number = mac.finalize().into_bytes()[..12].iter().fold(0, |number, &byte| number << 8 | u128::from(byte));
    Some(format!("{number:024x}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Secret;

    #[test]
    fn a_pseudonym_is_the_start_of_the_standard_hmac() {
        // RFC 4231, test case 2.
        let label = label(&Labels::Pseudonym(Secret::new("Jefe")), &Subscriber::new("what do ya want for nothing?"));
        assert_eq!(label.unwrap(), "5bdcc146bf60754e6a042426");
    }
}
