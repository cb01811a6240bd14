//! The errors of the Docker, Kubernetes and HTTP clients, as a user reads them.

use indexmap::IndexSet;

use crate::error::with_causes;
use crate::util::text::pattern;

/// The explanation of the server or the operating system, without what the libraries wrap it in.
pub(crate) fn readable_cause(error: &dyn std::error::Error) -> String {
    let chain = with_causes(error);
    // Many errors print their source as well as return it, so the chain repeats itself.
    let parts: IndexSet<&str> = chain.split(": ").filter_map(in_plain_words).collect();
    if parts.is_empty() {
        return "the request failed, and no reason was given".to_owned();
    }
    Vec::from_iter(parts).join(": ")
}

/// `None` for a part that only names a layer of a library.
fn in_plain_words(part: &str) -> Option<&str> {
    let is_wrapper = pattern!(r"^(Docker responded with status code \d+|client error \(\w+\))$");
    match part {
        ""
        | "Docker stream error"
        | "Docker container wait error"
        | "Error in the hyper legacy client"
        | "HyperError"
        | "ServiceError"
        | "builder error"
        | "error sending request"
        | "tcp connect error"
        | "dns error" => None,
        "Timeout error" | "deadline has elapsed" | "operation timed out" => {
            Some("the request timed out")
        }
        "Socket not found" => Some("the socket does not exist"),
        _ if is_wrapper.is_match(part) => None,
        _ => Some(part),
    }
}

#[cfg(test)]
mod tests {
    use std::io;

    use bollard::errors::Error as DockerError;
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::explained("no space left on device", "no space left on device")]
    #[case::of_a_registry("denied: access is denied", "denied: access is denied")]
    #[case::unexplained("", "the request failed, and no reason was given")]
    fn an_error_of_docker_is_its_own_explanation(#[case] message: &str, #[case] expected: &str) {
        let message = message.to_owned();
        let error = DockerError::DockerResponseServerError { status_code: 500, message };
        assert_eq!(readable_cause(&error), expected);
    }

    #[rstest]
    #[case::reqwest(
        "error sending request: client error (Connect): tcp connect error: \
         Connection refused (os error 111)",
        "Connection refused"
    )]
    #[case::bollard(
        "Error in the hyper legacy client: client error (Connect): client error (Connect): \
         Permission denied (os error 13)",
        "Permission denied"
    )]
    #[case::kube(
        "ServiceError: client error (Connect): deadline has elapsed: deadline has elapsed",
        "the request timed out"
    )]
    fn a_failed_connection_names_no_library(#[case] chain: &str, #[case] expected: &str) {
        assert_eq!(readable_cause(&io::Error::other(chain)), expected);
    }
}
