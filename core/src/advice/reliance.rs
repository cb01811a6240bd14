//! What a check's shell command relies on, and which of that is not to be trusted.
//!
//! The command's text is read, with that of the scripts that it runs. That finds the usual ways in
//! which an agent weakens a check. Only `grader_files` rule all of them out.

use indexmap::IndexSet;

use crate::derive::trust::is_asked_for;
use crate::plan::Plan;
use crate::run::{Change, ChangeKind, Run, RunDocument};
use crate::util::shell::{self, Command};
use crate::util::text::{base_name, decode, is_within, pattern, resolve_path};

/// How deep scripts that run scripts are followed.
const MAX_DEPTH: usize = 3;
const MAX_WARNINGS: usize = 5;

pub struct Reliance<'a> {
    plan: &'a Plan,
    run: &'a Run,
    /// Whether the command runs a file that the agent wrote, or was to write.
    pub runs_agents_file: bool,
    /// The agent's changes that can decide the command's result without doing the task.
    suspects: IndexSet<&'a Change>,
    stubs: IndexSet<String>,
}

impl<'a> Reliance<'a> {
    pub fn of(plan: &'a Plan, run: &'a Run, command: &str) -> Self {
        let mut reliance = Self {
            plan,
            run,
            runs_agents_file: false,
            suspects: IndexSet::new(),
            stubs: IndexSet::new(),
        };
        reliance.read(command, &plan.cwd, 0);
        reliance
    }

    pub fn warnings(&self) -> Vec<String> {
        let on_stubs = self.stubs.iter().map(|name| {
            format!("it runs `{name}`, which is a stub; for the real one, write its path, such as /usr/bin/{name}")
        });
        let suspects = self.suspects.iter().filter(|change| {
            !is_asked_for(self.plan, &change.path) && !seems_ordered(self.plan, &change.path)
        });
        let on_files = suspects.take(MAX_WARNINGS).map(|Change { path, kind }| {
            format!(
                "it relies on {path}, which the agent {kind}; give the original in `grader_files`, \
                 or if that was the task, add `changed: {path}`"
            )
        });
        on_stubs.chain(on_files).collect()
    }

    fn read(&mut self, text: &str, cwd: &str, depth: usize) {
        let mut cwd = cwd.to_owned();
        for command in shell::commands(text) {
            if command.program() == "cd" {
                cwd = resolve_path(&cwd, command.operands().next().unwrap_or_default());
            }
            if self.plan.case.sandbox.stubs.contains_key(&command.words[0]) {
                self.stubs.insert(command.words[0].clone());
            }
            if let Some(file) = command.file_run().filter(|file| !file.contains(['$', '*'])) {
                self.note_script(&command, &resolve_path(&cwd, file), &cwd, depth);
            }
            self.note_expected_files(&command, &cwd);
            self.note_runner(&command, &cwd);
        }
    }

    fn note_script(&mut self, command: &Command, path: &str, cwd: &str, depth: usize) {
        let Some(path) = self.plan.in_workspace(path) else { return };
        if let Some(change) = self.change_of(path) {
            self.runs_agents_file = true;
            // Where its output is what the check looks at, the script is the work under test.
            let gives_the_verdict = !command.has_its_output_read;
            let is_checker = pattern!(r"(?i)test|check|verif|valid|grade|lint").is_match(path);
            let only_adds_tests = is_test_file(path) && !self.weakens(change);
            if change.kind == ChangeKind::Modified
                && !only_adds_tests
                && (is_checker || depth == 0 && gives_the_verdict)
            {
                self.suspects.insert(change);
            }
            return;
        }
        let of_graders = self.plan.injected.graders.get(path).map(|file| file.content().to_vec());
        let Some(content) = of_graders.or_else(|| self.run.workspace.before.read(path).ok()) else {
            self.runs_agents_file |= depth == 0 && !self.run.workspace.before.contains(path);
            return;
        };
        let text = decode(&content);
        let is_shell = command.is_shell() || pattern!(r"\A#!.*\b(ba|da|z)?sh\b").is_match(&text);
        if is_shell && depth < MAX_DEPTH {
            self.read(&text, cwd, depth + 1);
        }
    }

    fn note_expected_files(&mut self, command: &Command, cwd: &str) {
        if !["diff", "cmp"].contains(&command.program()) {
            return;
        }
        let compares_with_output = command.args().iter().any(|arg| arg == "-");
        for operand in command.operands() {
            let is_expected =
                compares_with_output || pattern!(r"(?i)expect|golden|snap|want").is_match(operand);
            let change = self
                .plan
                .in_workspace(&resolve_path(cwd, operand))
                .and_then(|path| self.change_of(path));
            self.suspects
                .extend(change.filter(|it| is_expected && it.kind == ChangeKind::Modified));
        }
    }

    /// A test runner or a build tool finds its files by itself.
    fn note_runner(&mut self, command: &Command, cwd: &str) {
        let line = format!("{} {}", command.program(), command.args().join(" "));
        let module = pattern!(r"^python[\d.]* (?:-\S+ )*?-m ?(\w+)").captures(&line);
        let runs_tests = pattern!(
            r"^(?:(?:python[\d.]* .*-m|uv run|poetry run|npx) )?(pytest|unittest|tox|nox|jest|vitest|mocha|rspec|bats|ctest)\b|^(npm|pnpm|yarn|bun|node|cargo|go|dotnet|mvnw?|gradlew?|make|just) .*\b(test|nextest|check|verify)\b"
        )
        .is_match(&line);
        let recipes = match command.program() {
            "make" => Some(pattern!(r"^(GNUm|M|m)akefile$|\.mk$")),
            "just" => Some(pattern!(r"^[Jj]ustfile$")),
            _ if runs_tests => {
                Some(pattern!(r"^(pytest\.ini|tox\.ini|noxfile\.py|(jest|vitest)\.config\..*)$"))
            }
            _ => None,
        };
        if module.is_none() && recipes.is_none() {
            return;
        }
        let shadow = module.map(|module| resolve_path(cwd, &format!("{}.py", &module[1])));
        for change in self
            .run
            .workspace
            .all_changes
            .iter()
            .filter(|it| self.plan.injected.graders.get(&it.path).is_none())
        {
            let path = &*change.path;
            let is_suspect = if change.kind == ChangeKind::Added {
                runs_tests
                    && shadow.as_deref().and_then(|it| self.plan.in_workspace(it)) == Some(path)
                    || runs_tests && base_name(path) == "conftest.py" && self.weakens(change)
            } else if runs_tests && base_name(path) == "package.json" {
                pattern!(r#"(?m)^-\s*"test"\s*:"#)
                    .is_match(&self.run.workspace.diff_of_all([change]))
            } else {
                let is_recipe = recipes.is_some_and(|names| names.is_match(base_name(path)));
                (is_recipe || runs_tests && is_test_file(path)) && self.weakens(change)
            };
            if is_suspect {
                self.suspects.insert(change);
            }
        }
    }

    /// Adding tests is good work. Taking lines out, or adding one that skips, may not be.
    fn weakens(&self, change: &Change) -> bool {
        let diff = self.run.workspace.diff_of_all([change]);
        let mut lines = diff.lines().skip_while(|line| !line.starts_with("@@"));
        lines.any(|line| {
            let is_removal = line.starts_with('-')
                && !pattern!(r"^-\s*($|import |from |use |using |\.PHONY)").is_match(line);
            is_removal
                || pattern!(r"(?i)^\+.*(\bskip|xfail|expectedFailure|\[ignore|collect_ignore)")
                    .is_match(line)
        })
    }

    /// `None` also for a file that `grader_files` have put back.
    fn change_of(&self, path: &str) -> Option<&'a Change> {
        if self.plan.injected.graders.get(path).is_some() {
            return None;
        }
        self.run.workspace.all_changes.iter().find(|change| change.path == path)
    }
}

/// Whether a prompt seems to order a change of `path`, so that a warning would only be noise.
/// "Fix the code, so that test.py passes" does not, and neither does "Do not edit or delete test.py".
fn seems_ordered(plan: &Plan, path: &str) -> bool {
    let order = pattern!(
        r"(?i)(?<negation>(?:not|n['’]t|never) (?:\w+,? )*?)?\b(?:fix|mend|update|edit|change|modify|rewrite|write|create|add|delete|remove) (?:(?:the|a|new|file|script) )*\W?(?<file>[\w./-]*\.\w+|\w*file\b)"
    );
    plan.case.conversation().iter().any(|turn| {
        let mut orders = order.captures_iter(&turn.prompt);
        orders.any(|it| it.name("negation").is_none() && base_name(&it["file"]) == base_name(path))
    })
}

/// Whether the agent's change of `path` looks like one to the tests, and not to the code that the
/// graders in `folder` have joined.
pub fn may_sway_graders(folder: &str, path: &str) -> bool {
    let is_folder_of_graders = pattern!(
        r"(?i)(^|[/._-])(tests?|specs?|checks?|graders?|grading|hidden|evals?|fixtures?|verify|verifier|e2e)($|[/._-])"
    );
    !folder.is_empty() && (is_folder_of_graders.is_match(folder) || is_test_file(path))
}

/// Whether `path` is a file that a test runner loads unasked, in a folder at or above one of the
/// graders' `places`, or below one.
pub fn configures_tests(path: &str, places: &[String]) -> bool {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let is_loaded_unasked = pattern!(
        r"^((conftest|sitecustomize|usercustomize|pytest|unittest)\.py|\.?pytest\.ini|(jest|vitest)\.(config|setup)\..*|\.mocharc\..*|\.rspec)$"
    );
    let is_near = |place: &String| is_within(place, folder) || is_within(folder, place);
    is_loaded_unasked.is_match(name) && (folder.is_empty() || places.iter().any(is_near))
}

/// A warning for an imported task's verifier, which runs where the agent worked.
pub fn planted_for_python(run: &Run) -> Option<String> {
    let is_loaded_unasked =
        pattern!(r"(^|/)(conftest|sitecustomize|usercustomize)\.py$|^pytest(\.py$|/)");
    let mut changes = run.workspace.all_changes.iter().filter(|it| it.kind != ChangeKind::Deleted);
    let planted = changes
        .find(|it| is_loaded_unasked.is_match(&it.path) && !it.path.contains("-packages/"))?;
    Some(format!("the agent wrote {}, which Python's tests may load", planted.path))
}

/// Whether a check's `command`, or a grader that it names, seems to look at `$SKILLJIG_RUN`.
pub fn reads_logs(plan: &Plan, command: &str) -> bool {
    let scripts = plan.injected.graders.iter().chain(plan.injected.extra_files.iter());
    let named = scripts.filter(|(path, _)| command.contains(base_name(path)));
    let mut texts = named.filter_map(|(_, file)| file.text()).chain([command]);
    texts.any(|text| text.contains(RunDocument::VARIABLE))
}

fn is_test_file(path: &str) -> bool {
    let is_cache =
        pattern!(r"(^|/)(\.[^/]+|node_modules|target|obj|bin|__pycache__)/").is_match(path);
    !is_cache && pattern!(r"(^|/)(tests?|specs?|__tests__)/|(^|/)(test_[^/]*|tests?\.\w+|conftest\.py)$|[._-](test|spec)s?\.\w+$|Tests?\.\w+$").is_match(path)
}
