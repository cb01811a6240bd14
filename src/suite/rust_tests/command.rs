//! Running the user's test command, and reading what it prints as that passes by.

use std::io::{BufRead, BufReader, PipeReader, Read, Write};
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::process::Command;

use super::output::RunnerOutput;
use crate::error::{Error, Result};
use crate::util::sync::locked;
use crate::util::text::decode;

/// A longer line is read in parts.
const MAX_LINE: u64 = 64 << 10;
/// How long to wait for the rest of the output. A server that the command started may never close it.
const WAIT_FOR_OUTPUT: Duration = Duration::from_secs(3);

pub(super) struct Ended {
    pub status: ExitStatus,
    pub output: RunnerOutput,
}

/// `words` as a command. Cargo's runners are told to go on after a failure, so that no test vanishes.
pub(super) fn of(words: &[String]) -> Command {
    let mut words = words.to_vec();
    let own = &words[..words.iter().position(|word| word == "--").unwrap_or(words.len())];
    let is_cargo = Path::new(&words[0]).file_stem().is_some_and(|name| name == "cargo");
    let has_own_rule =
        own.iter().any(|word| word.contains("fail-fast") || word.starts_with("--max-fail"));
    let is_nextest = own.iter().any(|word| word == "nextest");
    let verbs = if is_nextest { ["run", "r"] } else { ["test", "t"] };
    if let Some(verb) = own.iter().position(|word| verbs.contains(&&**word))
        && is_cargo
        && !has_own_rule
    {
        words.insert(verb + 1, "--no-fail-fast".to_owned());
    }
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

/// Runs `command` to its end, and writes all that it prints to `copy`. Dropping the future kills it.
pub(super) async fn run(mut command: Command, copy: impl Write + Send + 'static) -> Result<Ended> {
    let program = command.as_std().get_program().to_string_lossy().into_owned();
    let unstarted = |cause| {
        Error::input(format!("cannot run `{program}`: {cause}"))
            .remedy("give a command after `--`, such as `cargo test`")
    };
    // One pipe for both streams keeps cargo's line on each target before that target's results.
    let (printed, writer) = std::io::pipe().map_err(unstarted)?;
    command.stdin(Stdio::null()).stdout(writer.try_clone().map_err(unstarted)?).stderr(writer);
    let mut child = command.kill_on_drop(true).spawn().map_err(unstarted)?;
    drop(command);
    let output = Arc::new(Mutex::new(RunnerOutput::default()));
    let reading = tokio::task::spawn_blocking({
        let output = output.clone();
        move || read(printed, &output, copy)
    });
    let status = child.wait().await.map_err(unstarted)?;
    let _ = tokio::time::timeout(WAIT_FOR_OUTPUT, reading).await;
    Ok(Ended { status, output: std::mem::take(&mut locked(&output)) })
}

fn read(printed: PipeReader, output: &Mutex<RunnerOutput>, mut copy: impl Write) {
    let mut printed = BufReader::new(printed);
    let mut line = Vec::new();
    while let Ok(1..) = printed.by_ref().take(MAX_LINE).read_until(b'\n', &mut line) {
        let _ = copy.write_all(&line);
        locked(output).add(&decode(&line));
        line.clear();
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case(
        "cargo +stable test --test test -- run",
        "+stable test --no-fail-fast --test test -- run"
    )]
    #[case("cargo nextest run test", "nextest run --no-fail-fast test")]
    #[case("cargo nextest run --max-fail 2", "nextest run --max-fail 2")]
    #[case("make test", "test")]
    fn cargo_is_told_to_go_on_after_a_failure(#[case] line: &str, #[case] args: &str) {
        let command = super::of(&Vec::from_iter(line.split(' ').map(str::to_owned)));
        assert_eq!(Vec::from_iter(command.as_std().get_args()), Vec::from_iter(args.split(' ')));
    }
}
