//! Finds, before a connection is tried, the TLS and SASL settings with which it would fail or go in the clear.

use super::Result;
use super::properties::Properties;

pub const FILES: &[&str] =
    &["ssl.ca.location", "ssl.certificate.location", "ssl.key.location", "ssl.keystore.location", "ssl.crl.location"];

pub fn check_files(properties: &Properties) -> Result<()> {
    for &key in FILES {
        if let Some((path, node)) = properties.get(key).filter(|(path, _)| path != "probe") {
            // A key pasted in place of its path must not be shown.
            let shown = if path.contains("-----") { "its value" } else { path };
            std::fs::File::open(path)
                .map_err(|error| node.error(format!("{key}: cannot read {shown}: {error}; give a file's path")))?;
        }
    }
    Ok(())
}

/// Settings that are each valid, but together would connect in the clear or not at all.
pub fn check_protocol(properties: &Properties) -> Result<()> {
    let protocol = properties.get("security.protocol");
    let Some((protocol, node)) = protocol else {
        let unused = properties.iter().find(|(key, _)| key.starts_with("sasl.") || key.starts_with("ssl."));
        return unused.map_or(Ok(()), |(key, (_, node))| {
            let protocols = if key.starts_with("ssl.") { "ssl or sasl_ssl" } else { "sasl_ssl or sasl_plaintext" };
            Err(node.error(format!("{key} has no effect without security.protocol; set that to {protocols}")))
        });
    };
    if !protocol.to_lowercase().starts_with("sasl") {
        return Ok(());
    }
    let mechanisms = "PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512";
    match properties.get("sasl.mechanism").map(|(mechanism, node)| (mechanism.as_str(), node)) {
        None => Err(node.error(format!("{protocol} needs sasl.mechanism; set it to {mechanisms}"))),
        Some(("OAUTHBEARER", _)) => Ok(()),
        Some((mechanism @ ("PLAIN" | "SCRAM-SHA-256" | "SCRAM-SHA-512"), node)) => {
            let missing = ["sasl.username", "sasl.password"].into_iter().find(|key| !properties.contains_key(*key));
            missing.map_or(Ok(()), |key| {
                let variable = key.to_uppercase().replace('.', "_");
                Err(node.error(format!("{mechanism} needs {key}; set it, or the variable FLOWTALLY_X_{variable}")))
            })
        }
        Some((other, node)) => Err(node.error(format!("sasl.mechanism {other:?} is not supported; use {mechanisms}"))),
    }
}
