//! Writes a large manifest as its difference from an earlier one, so that a commit's size follows what has changed.

use std::io::{Read, Write};

/// Lets matches reach back over both manifests. 2^30 bytes is far more than the limits allow one to have.
fn window_log(base: &[u8]) -> u32 {
    (4 * base.len()).next_power_of_two().ilog2().clamp(10, 30)
}

pub fn make(base: &[u8], manifest: &[u8]) -> Vec<u8> {
    let compress = || {
        let mut encoder = zstd::Encoder::with_ref_prefix(Vec::new(), 1, base)?;
        encoder.long_distance_matching(true)?;
        encoder.window_log(window_log(base))?;
        encoder.set_pledged_src_size(Some(manifest.len() as u64))?;
        encoder.write_all(manifest)?;
        encoder.finish()
    };
    compress().expect("the settings are valid, and memory takes any write")
}

pub fn apply(base: &[u8], patch: &[u8]) -> std::io::Result<Vec<u8>> {
    let (mut decoder, mut manifest) = (zstd::Decoder::with_ref_prefix(patch, base)?, Vec::new());
    decoder.window_log_max(30)?;
    decoder.read_to_end(&mut manifest)?;
    Ok(manifest)
}
