//! Maps the command's result to an exit code.

use std::io::ErrorKind;
use std::process::ExitCode;

use flowtally::{cli, config};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // The built-in OpenSSL would look for CAs only in /usr/local/ssl. This sets its variables to the system's.
    // SAFETY: there is no other thread yet that could read the environment.
    #[allow(unsafe_code)]
    unsafe {
        openssl_probe::try_init_openssl_env_vars();
    }
    cli::run().unwrap_or_else(|error| {
        // The reader has seen enough, as in `flowtally sum | head`.
        let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<std::io::Error>());
        if causes.any(|cause| cause.kind() == ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        tracing::error!("{error:#}");
        ExitCode::from(if error.is::<cli::WrongCall>() || error.is::<config::Error>() { 2 } else { 1 })
    })
}
