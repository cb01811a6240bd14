//! Reading a case's scripts: the stand-in for its model, and the examples that `validate` runs.

use crate::case::Case;
use crate::error::Error;
use crate::input::script::Step;
use crate::input::source::{Mistake, Source, Word};
use crate::input::syntax::WordOr;
use crate::project::Project;

/// Each takes a sandbox.
const MAX_EXAMPLES: usize = 100;

/// A script whose outcome is known.
#[derive(Clone, Debug)]
pub struct Example {
    /// For messages: its list and its place there, or its file.
    pub name: String,
    pub steps: Vec<Step>,
    pub should_pass: bool,
}

pub(super) fn read_script(
    project: &Project,
    case: &Case,
    script: &WordOr<Vec<Step>>,
) -> Result<Vec<Step>, Mistake> {
    match script {
        WordOr::Long(steps) => Ok(steps.clone()),
        WordOr::Word(file) => source_of(project, case, file)?.yaml().map_err(|it| file.blame(it)),
    }
}

fn source_of(project: &Project, case: &Case, file: &Word) -> Result<Source, Mistake> {
    let path = project.script_path(file, case.origin.file());
    project.confine(&path).map_err(|error| file.blame(error))?;
    Source::read(&path, project.shown(&path)).map_err(|error| {
        file.blame(error.remedy("give the script's path relative to the project's root"))
    })
}

pub(super) fn read_examples(project: &Project, case: &Case) -> Result<Vec<Example>, Mistake> {
    let written = &case.grading.examples;
    if written.pass.len() + written.fail.len() > MAX_EXAMPLES {
        let error = Error::input(format!("a case can have at most {MAX_EXAMPLES} examples"));
        return Err(error.remedy("keep one for each way to pass or fail").into());
    }
    let mut examples = Vec::new();
    for (key, scripts, should_pass) in
        [("pass", &written.pass, true), ("fail", &written.fail, false)]
    {
        for (number, script) in (1..).zip(scripts) {
            let name = match script {
                WordOr::Word(file) => format!("`{key}` example {file}"),
                WordOr::Long(_) => format!("`{key}` example {number}"),
            };
            let steps = read_script(project, case, script)?;
            if steps.is_empty() {
                let error = Error::input(format!("{name} has no steps"));
                return Err(error.remedy("add one, such as `- shell: make test`").into());
            }
            examples.push(Example { name, steps, should_pass });
        }
    }
    Ok(examples)
}
