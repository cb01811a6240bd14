//! What the steps of an image build print, without the engine's own lines.

use std::collections::HashSet;

use bollard::errors::Error as DockerError;
use bollard::models::BuildInfo;
#[cfg(feature = "buildkit")]
use bollard::models::BuildInfoAux;

use crate::sandbox::{Progress, readable_cause};
use crate::util::text::{decode, excerpt, last_lines, pattern, without_colours};

const LINES: usize = 20;
const MAX_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct BuildLog {
    printed: String,
    /// Those that BuildKit has started. It tells of each many times.
    steps: HashSet<String>,
    /// The image that the last finished step made.
    pub last_step: Option<String>,
}

impl BuildLog {
    pub fn add_event(&mut self, event: BuildInfo, progress: &Progress) {
        self.add(&event.stream.unwrap_or_default(), progress);
        #[cfg(feature = "buildkit")]
        self.add_buildkit_status(event.aux, progress);
    }

    #[cfg(feature = "buildkit")]
    fn add_buildkit_status(&mut self, aux: Option<BuildInfoAux>, progress: &Progress) {
        let Some(BuildInfoAux::BuildKit(status)) = aux else { return };
        for step in status.vertexes.iter().filter(|it| it.started.is_some() && !it.cached) {
            if !step.name.starts_with("[internal]") && self.steps.insert(step.digest.clone()) {
                progress(&format!("  {}", excerpt(&step.name)));
                self.printed += &format!("{}\n", step.name);
            }
        }
        for output in &status.logs {
            self.add(&decode(&output.msg), progress);
        }
    }

    fn add(&mut self, output: &str, progress: &Progress) {
        let text = without_colours(output);
        if let Some(step) = pattern!(r"^ ?---?> ([0-9a-f]{11,12})\s*$").captures(&text) {
            self.last_step = Some(step[1].to_owned());
        } else if !pattern!(r"^((?i:step) \d| ---> |Removing intermediate|Successfully )")
            .is_match(&text)
        {
            let is_stage =
                |line: &&str| pattern!("^(installing|downloading|running) ").is_match(line);
            for line in text.lines().filter(is_stage) {
                progress(&format!("  {line}"));
            }
            self.printed += &text;
            if self.printed.len() > MAX_BYTES {
                self.printed = last_lines(&self.printed, LINES) + "\n";
            }
        }
    }

    /// Adds why the build stopped.
    pub fn ended_by(self, cause: DockerError) -> Self {
        let cause = match cause {
            // Docker and Podman both repeat the whole command.
            DockerError::DockerStreamError { error } => pattern!(
                r"(?s)^(?:The command|building at STEP) .*(?:non-zero code:|exit status) (\d+)\s*$"
            )
            .replace(&error, "it exited with $1")
            .into_owned(),
            DockerError::RequestTimeoutError => "it took more than an hour".to_owned(),
            other => readable_cause(&other),
        };
        Self { printed: format!("{}\n{cause}", self.printed.trim_end()), ..self }
    }

    pub fn last_lines(&self) -> String {
        last_lines(&self.printed, LINES)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::docker(
        [" ---> 0123456789ab\n", "Step 3/3 : RUN [\"sh\"]\n"],
        "The command 'sh a\nb' returned a non-zero code: 2"
    )]
    #[case::podman(
        ["--> 0123456789a\n", "STEP 3/3: RUN [\"sh\"]\n"],
        "building at STEP \"RUN sh a\nb\": while running runtime: exit status 2\n"
    )]
    fn a_failed_build_shows_what_its_step_printed_and_how_that_ended(
        #[case] engines_lines: [&str; 2],
        #[case] error: &str,
    ) {
        let (mut log, progress) = (BuildLog::default(), Arc::new(|_: &str| ()) as Progress);
        for line in engines_lines.into_iter().chain(["\x1b[91mno such crate\n\x1b[0m"]) {
            log.add(line, &progress);
        }
        let log = log.ended_by(DockerError::DockerStreamError { error: error.to_owned() });
        assert_eq!(log.last_lines(), "no such crate\nit exited with 2");
        assert!(log.last_step.is_some_and(|id| id.starts_with("0123456789a")));
    }
}
