//! `check_fn`: ordinary Rust assertions as a check.

use std::cell::RefCell;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Once};

use super::{Doubt, Finding, Truth};
use crate::error::{Error, ErrorKind};
use crate::run::{Run, noting_log_reads};
use crate::util::text::clip;

const MAX_MESSAGE: usize = 4000;

/// Any error, so that `?` works on those of other crates too.
pub type Assertions = dyn Fn(&Run) -> Result<(), Box<dyn std::error::Error>> + Send + Sync;

#[derive(Clone)]
pub struct Function {
    pub name: String,
    pub assertions: Arc<Assertions>,
}

/// What a function says other than by its result.
#[derive(Default)]
struct Heard {
    panic: Option<String>,
    /// Whether it panicked over a check that could not be evaluated.
    is_unmeasured: bool,
}

thread_local! {
    /// Set while a function runs on this thread.
    static HEARD: RefCell<Option<Heard>> = const { RefCell::new(None) };
}

impl Function {
    pub(super) fn finding(&self, run: &Run) -> Finding {
        listen_for_panics();
        let outer = HEARD.replace(Some(Heard::default()));
        let (outcome, has_read_log) =
            noting_log_reads(|| catch_unwind(AssertUnwindSafe(|| (self.assertions)(run))));
        let heard = HEARD.replace(outer).unwrap_or_default();
        let (result, evidence) = match outcome {
            Ok(Ok(())) => (Truth::Holds, "the function's assertions passed".to_owned()),
            // That the run could not be read is no fault of the agent's.
            Ok(Err(error)) if is_unmeasured(&*error) => (Truth::Unknown, error.to_string()),
            Ok(Err(error)) => (Truth::Fails, error.to_string()),
            Err(_) => {
                let result = if heard.is_unmeasured { Truth::Unknown } else { Truth::Fails };
                (result, heard.panic.unwrap_or("the function panicked".to_owned()))
            }
        };
        let mut finding = Finding::new(result, [clip(&evidence, MAX_MESSAGE)]);
        if has_read_log && let Some(gap) = run.record.missing_entries().next() {
            let text = format!("the function read a log that is incomplete: {}", gap.cause);
            finding.doubts.push(Doubt::LogGap.because(text));
        }
        finding
    }
}

fn is_unmeasured(error: &(dyn std::error::Error + 'static)) -> bool {
    error.downcast_ref::<Error>().is_some_and(|ours| ours.kind() != ErrorKind::Failed)
}

/// Tells the function that is running, if any, why it is about to panic. A panic has only a text.
pub(super) fn announce_panic(cause: &Error) {
    HEARD.with_borrow_mut(|heard| {
        if let Some(heard) = heard {
            heard.is_unmeasured = is_unmeasured(cause);
        }
    });
}

/// A function's panic belongs in its finding, and only a hook learns its place. Any other panic
/// goes on to the hook that was there.
fn listen_for_panics() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let earlier = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            let message = panic.payload_as_str().unwrap_or("the function panicked");
            let place = panic.location().map(|at| format!("\nat {}:{}", at.file(), at.line()));
            let keep = |heard: &RefCell<Option<Heard>>| {
                heard.try_borrow_mut().ok()?.as_mut()?.panic =
                    Some(format!("{message}{}", place.unwrap_or_default()));
                Some(())
            };
            if HEARD.try_with(keep).ok().flatten().is_none() {
                earlier(panic);
            }
        }));
    });
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Function").field(&self.name).finish()
    }
}

#[cfg(test)]
mod tests {
    use crate::check::{Check, Truth};
    use crate::run::{Gap, Hidden, Record, Run};
    use crate::{check_fn, contains, none};

    fn evaluated(check: Check) -> (Truth, String) {
        let gaps = vec![Gap::new(Hidden::ProcessLog, "it was not traced")];
        let record = Record { answer: "yes".into(), gaps, ..Record::default() };
        let finding = check.evaluate(&Run::new(record, Default::default(), "run".into()));
        (finding.result, finding.render())
    }

    #[test]
    fn a_panic_fails_with_its_message_and_its_place() {
        let (result, shown) = evaluated(check_fn("it says no", |run| {
            assert_eq!(run.answer(), "no");
            Ok(())
        }));
        assert_eq!(result, Truth::Fails);
        for part in ["FAIL  check_fn it says no", "left: \"yes\"", "at core/src/check/function.rs:"]
        {
            assert!(shown.contains(part), "{shown}");
        }
    }

    #[test]
    fn a_gap_is_a_doubt_only_for_a_function_that_reads_the_log() {
        let gaps = vec![Gap::new(Hidden::AnyCall, "a request was of no known kind")];
        let record = Record { answer: "yes".into(), gaps, ..Record::default() };
        let run = Run::new(record, Default::default(), "run".into());
        let reads_log = check_fn("no calls", |run| {
            assert!(run.tools().is_empty());
            Ok(())
        });
        assert_eq!(reads_log.evaluate(&run).result, Truth::Unknown);
        let reads_answer = check_fn("yes", |run| Ok(run.check(contains("yes"))?));
        assert_eq!(reads_answer.evaluate(&run).result, Truth::Holds);
    }

    #[test]
    fn any_error_fails_unless_it_says_that_the_run_cannot_be_read() {
        let parses = check_fn("a number", |run| Ok(run.answer().parse::<u8>().map(drop)?));
        assert_eq!(evaluated(parses).0, Truth::Fails);
        assert_eq!(
            evaluated(check_fn("it", |run| Ok(run.check(contains("yes"))?))).0,
            Truth::Holds
        );
        let untraced = check_fn("it", |run| Ok(run.processes().map(drop)?));
        assert_eq!(evaluated(none([untraced])).0, Truth::Unknown);
        let asserted = check_fn("it", |run| {
            run.assert(crate::command("true"));
            Ok(())
        });
        assert_eq!(evaluated(none([asserted])).0, Truth::Unknown);
    }
}
