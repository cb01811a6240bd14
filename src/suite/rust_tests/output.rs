//! Which tests failed, by what `cargo test` or nextest printed.
//!
//! Only the runners' closing lists are read, since a test can print anything before them. What they do
//! not explain stays unknown.

use std::collections::VecDeque;

use crate::case::TestName;
use crate::util::text::pattern;

const KEPT_LINES: usize = 60;

#[derive(Default)]
pub(super) struct RunnerOutput {
    /// Each test's name, with its target where the runner said that.
    failed: Vec<(Option<String>, String)>,
    failed_in_earlier_programs: usize,
    /// Whether a test program ended without its list.
    has_crashed: bool,
    /// Whether the runner stopped at a failure, and left other tests unrun.
    pub stopped_early: bool,
    last_lines: VecDeque<String>,
    /// The one that cargo is running.
    target: Option<String>,
    /// The names since the last `failures:`.
    list: Vec<String>,
    is_in_nextest_summary: bool,
}

impl RunnerOutput {
    pub fn add(&mut self, line: &str) {
        let line = pattern!(r"\x1b(\[[0-9;]*m|\(B)").replace_all(line.trim_end(), "");
        self.read_libtest(&line);
        self.read_nextest(&line);
        if self.last_lines.len() == KEPT_LINES {
            self.last_lines.pop_front();
        }
        self.last_lines.push_back(line.into_owned());
    }

    fn read_libtest(&mut self, line: &str) {
        if let Some(running) =
            pattern!(r"^     Running .*[/\\](\w+)-[0-9a-f]{16}(\.exe)?\)$").captures(line)
        {
            self.target = Some(running[1].to_owned());
        } else if line == "failures:" {
            self.list.clear();
        } else if line.starts_with("test result: FAILED.") {
            self.failed.extend(self.list.drain(..).map(|name| (self.target.clone(), name)));
        } else if line.starts_with("  process didn't exit successfully") {
            self.has_crashed = true;
        } else if pattern!(r"^error: (doc)?test failed, to rerun").is_match(line) {
            self.stopped_early = true;
            self.take_target_from(line);
        } else if pattern!(r"^error: \d+ targets? failed:").is_match(line) {
            self.stopped_early = false;
        } else if let Some(name) = line.strip_prefix("    ") {
            self.list.push(name.to_owned());
        } else if !line.is_empty() {
            self.list.clear();
        }
    }

    /// With `-q`, only the line on how to rerun a program's tests says which program that was.
    fn take_target_from(&mut self, line: &str) {
        if let Some(found) = pattern!(r"--(?:test|bin|example|bench) ([\w-]+)`").captures(line) {
            for (target, _) in self.failed.iter_mut().skip(self.failed_in_earlier_programs) {
                target.get_or_insert(found[1].replace('-', "_"));
            }
        }
        self.failed_in_earlier_programs = self.failed.len();
    }

    fn read_nextest(&mut self, line: &str) {
        let failure = pattern!(
            r"^ *(?:TRY \d+ )?(?:FAIL|FL\+LK|LKFAIL|LEAK-FAIL|TIMEOUT|TMT|ABORT|SIG\w+|XFAIL)[^\[]*\[.*?\] (?:\(.*?\) )?(?:\S*[:/])?(\S+) (.+)$"
        );
        if let Some(summary) =
            pattern!(r"^     Summary \[.*?\] \d+(/\d+)? tests? run").captures(line)
        {
            self.is_in_nextest_summary = true;
            self.stopped_early = summary.get(1).is_some();
            // Older versions pass on what each test's own harness printed.
            self.failed.clear();
        } else if let Some(found) = failure.captures(line)
            && self.is_in_nextest_summary
        {
            self.failed.push((Some(found[1].replace('-', "_")), found[2].to_owned()));
        }
    }

    /// Whether `test` passed, in a command that failed. `None` if that is not known.
    pub fn has_passed(&self, test: &TestName) -> Option<bool> {
        if self.failed.iter().any(|failed| is_of(failed, test)) {
            Some(false)
        } else {
            self.is_whole().then_some(true)
        }
    }

    /// Whether the failures that it lists are all that went wrong.
    pub fn is_whole(&self) -> bool {
        !self.failed.is_empty() && !self.has_crashed
    }

    /// The names of the failed tests that are not among `ours`.
    pub fn other_failures(&self, ours: &[&TestName]) -> Vec<&str> {
        let others =
            self.failed.iter().filter(|failed| !ours.iter().any(|test| is_of(failed, test)));
        others.map(|(_, name)| name.as_str()).collect()
    }

    pub fn last_lines(&self) -> String {
        Vec::from_iter(self.last_lines.iter().map(String::as_str)).join("\n")
    }
}

fn is_of((target, name): &(Option<String>, String), test: &TestName) -> bool {
    *name == test.name && target.as_ref().is_none_or(|target| *target == test.target)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    const CARGO: &str = "     Running tests/other.rs (target/debug/deps/other-0123456789abcdef)
test leaks ... ok
test result: ok. 1 passed; 0 failed
     Running tests/my-skills.rs (target/debug/deps/my_skills-0123456789abcdef)

failures:

---- leaks stdout ----
failures:
    sound

failures:
    leaks

test result: \x1b[31mFAILED\x1b(B\x1b[m. 1 passed; 1 failed
error: test failed, to rerun pass `--test my-skills`
error: 1 target failed:
    `--test my-skills`
";
    const NEXTEST: &str = "  TRY 1 FAIL [   0.1s] (───) app::my-skills sound
        FAIL [   0.1s] (2/3) app::my-skills leaks
────────────
     Summary [   0.2s] 3 tests run: 2 passed (1 flaky), 1 failed, 0 skipped
   FLAKY 2/2 [   0.1s] (1/3) app::my-skills sound
     TIMEOUT [   0.1s] (2/3) app::my-skills leaks
error: test run failed
";

    fn read(text: &str) -> RunnerOutput {
        let mut output = RunnerOutput::default();
        text.lines().for_each(|line| output.add(line));
        output
    }

    fn test(target: &str, name: &str) -> TestName {
        TestName { target: target.to_owned(), name: name.to_owned() }
    }

    #[rstest]
    fn only_the_closing_list_says_which_test_of_which_target_failed(
        #[values(CARGO, &CARGO.replace("Running", ""), NEXTEST)] text: &str,
    ) {
        let output = read(text);
        assert_eq!(output.has_passed(&test("my_skills", "leaks")), Some(false));
        assert_eq!(output.has_passed(&test("my_skills", "sound")), Some(true));
        assert_eq!(output.has_passed(&test("other", "leaks")), Some(true));
        assert!(!output.stopped_early);
    }

    #[rstest]
    #[case::another_runner("2 tests went wrong")]
    #[case::a_crash(&format!("{CARGO}Caused by:\n  process didn't exit successfully: (signal: 6)"))]
    fn a_failure_that_no_list_explains_leaves_the_results_unknown(#[case] text: &str) {
        assert_eq!(read(text).has_passed(&test("my_skills", "sound")), None);
    }

    #[rstest]
    #[case(CARGO.replace("1 target failed", ""))]
    #[case(NEXTEST.replace("3 tests run", "3/9 tests run"))]
    fn a_runner_that_left_tests_unrun_is_noticed(#[case] text: String) {
        assert!(read(&text).stopped_early);
    }
}
