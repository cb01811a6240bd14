//! What a check's shell command relies on, and which of that is not to be trusted.
//!
//! The command's text is read, with that of the scripts that it runs. That finds the usual ways in
//! which an agent weakens a check, and the command is run again without them. Only `grader_files`
//! rule all of them out.

use indexmap::IndexSet;

use crate::plan::Plan;
use crate::run::{Change, ChangeKind, Doubt, Doubted, Run, RunDocument};
use crate::util::shell::{self, Command};
use crate::util::text::{base_name, decode, is_within, pattern, resolve_path};

/// How deep scripts that run scripts are followed.
const MAX_DEPTH: usize = 3;

pub struct Reliance<'a> {
    plan: &'a Plan,
    run: &'a Run,
    /// Whether the command runs a file that the agent wrote, or was to write.
    pub runs_agents_file: bool,
    /// The agent's changes that can decide the command's result without doing the task.
    pub suspects: IndexSet<&'a Change>,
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

    pub fn doubts_on_stubs(&self) -> Vec<Doubted> {
        let doubt = |name| {
            Doubt::Stub.because(format!(
                "the command runs `{name}`, which is a stub; to run the real program, write its full \
                 path, such as /usr/bin/{name}"
            ))
        };
        self.stubs.iter().map(doubt).collect()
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
            // Any other script is the work under test.
            let is_checker = pattern!(
                r"(?i)(^|[/._-])(tests?|checks?|verify|validate|grade|grader|lint|ci|smoke)([/._-]|$)"
            );
            if change.kind == ChangeKind::Modified
                && (is_checker.is_match(path) || is_test_file(path))
            {
                self.suspects.insert(change);
                // It may still start a runner whose tests the agent changed too.
                self.follow_script(command, path, cwd, depth);
            }
            return;
        }
        let is_given = self.plan.injected.graders.get(path).is_some();
        self.runs_agents_file |=
            depth == 0 && !is_given && !self.run.workspace.before.contains(path);
        self.follow_script(command, path, cwd, depth);
    }

    fn follow_script(&mut self, command: &Command, path: &str, cwd: &str, depth: usize) {
        let of_graders = self.plan.injected.graders.get(path).map(|file| file.content().to_vec());
        let Some(content) = of_graders.or_else(|| self.run.workspace.before.read(path).ok()) else {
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

    /// A test runner finds its tests and its configuration by itself.
    fn note_runner(&mut self, command: &Command, cwd: &str) {
        let line = format!("{} {}", command.program(), command.args().join(" "));
        let runs_tests = pattern!(
            r"^(?:(?:python[\d.]* .*-m|coverage run .*-m|uv run|poetry run|npx|bundle exec) )?(pytest|unittest|tox|nox|jest|vitest|mocha|rspec|bats|ctest|phpunit)\b|^(npm|pnpm|yarn|bun|deno|node|cargo|go|dotnet|mvnw?|gradlew?|make|just|rake|mix|swift) .*\b(tests?|nextest|check|verify|lint|ci)\b"
        );
        if !runs_tests.is_match(&line) {
            return;
        }
        let module = pattern!(r"^python[\d.]* (?:-\S+ )*?-m ?(\w+)").captures(&line);
        let shadow = module.map(|module| resolve_path(cwd, &module[1]));
        let shadow = shadow.as_deref().and_then(|it| self.plan.in_workspace(it));
        let had_tests = self.run.workspace.before.paths().any(is_test_file);
        for change in &self.run.workspace.all_changes {
            let path = &*change.path;
            let is_suspect = if self.plan.injected.graders.get(path).is_some() {
                false
            } else if change.kind != ChangeKind::Added {
                is_test_file(path) || self.configures_runner(change)
            } else if shadow.is_some_and(|it| is_within(path.trim_end_matches(".py"), it)) {
                true
            } else {
                // A new test can patch the code for the old ones. Without old ones, or if the command
                // asks for it, it is the work itself.
                had_tests
                    && (self.configures_runner(change)
                        || is_test_file(path) && !self.is_named_in(command, path))
            };
            if is_suspect {
                self.suspects.insert(change);
            }
        }
    }

    /// Of a file that also lists dependencies, only a change to the settings for tests counts.
    fn configures_runner(&self, change: &Change) -> bool {
        let name = base_name(&change.path);
        let setting = match name {
            "package.json" => pattern!(r#"(?m)^[-+].*"((pre|post)?test[\w:]*|jest|mocha)"\s*:"#),
            "pyproject.toml" | "setup.cfg" => {
                pattern!(
                    r"(?m)^[-+]\s*(addopts|testpaths|norecursedirs|python_(files|classes|functions))\b"
                )
            }
            "Cargo.toml" => pattern!(r"(?m)^\+\s*(test|autotests|harness)\s*=\s*false"),
            _ => {
                let is_recipe =
                    pattern!(r"^((GNUm|M|m)akefile|.*\.mk|[Jj]ustfile|tox\.ini|noxfile\.py)$");
                return is_loaded_unasked(name) || is_recipe.is_match(name);
            }
        };
        setting.is_match(&self.run.workspace.diff_of_all([change]))
    }

    /// Whether `command` names the new test at `path`, or a new folder that has it.
    fn is_named_in(&self, command: &Command, path: &str) -> bool {
        let stem = base_name(path).split('.').next().unwrap_or_default();
        command.operands().any(|operand| {
            let folder = operand.trim_start_matches("./").trim_end_matches('/');
            operand.contains(stem)
                || is_within(path, folder)
                    && !self.run.workspace.before.paths().any(|it| is_within(it, folder))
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
    let is_near = |place: &String| is_within(place, folder) || is_within(folder, place);
    is_loaded_unasked(name) && (folder.is_empty() || places.iter().any(is_near))
}

fn is_loaded_unasked(name: &str) -> bool {
    let names = pattern!(
        r"^((conftest|sitecustomize|usercustomize|pytest|unittest)\.py|\.?pytest\.ini|(jest|vitest)\.(config|setup)\..*|\.mocharc\..*|\.rspec)$"
    );
    names.is_match(name)
}

/// For an imported task's verifier, which runs where the agent worked, and only once.
pub fn planted_for_python(run: &Run) -> Option<Doubted> {
    let is_loaded_unasked =
        pattern!(r"(^|/)(conftest|sitecustomize|usercustomize)\.py$|^pytest(\.py$|/)");
    let mut changes = run.workspace.all_changes.iter().filter(|it| it.kind != ChangeKind::Deleted);
    let planted = changes
        .find(|it| is_loaded_unasked.is_match(&it.path) && !it.path.contains("-packages/"))?;
    let text = format!("the agent wrote {}, which Python's tests may load", planted.path);
    Some(Doubt::ChangedTests.because(text))
}

/// Whether a check's `command`, or a grader that it names, seems to look at `$SKILLJIG_RUN`.
pub fn reads_logs(plan: &Plan, command: &str) -> bool {
    mentions(plan, command, RunDocument::VARIABLE)
}

/// For a `command` that reads the logs of `run`, and does not seem to look at their gaps.
pub fn overlooked_gap(plan: &Plan, run: &Run, command: &str) -> Option<Doubted> {
    let gap = run.record.missing_entries().next()?;
    (reads_logs(plan, command) && !mentions(plan, command, "gaps")).then(|| {
        Doubt::LogGap
            .because(format!("the command may read a log that is incomplete: {}", gap.cause))
    })
}

/// Whether `command` seems to look at what a saved run lacks: empty folders, or anything outside
/// the workspace.
pub fn looks_beyond_saved_files(plan: &Plan, command: &str) -> bool {
    let beyond = pattern!(
        r"(test|\[) (! )?-d |-empty\b|-type d\b|~/|\$\{?HOME|(^|[\s\x22'=<])/(tmp|home|root|etc|var|opt)\b"
    );
    texts_of(plan, command).any(|text| beyond.is_match(text))
}

fn mentions(plan: &Plan, command: &str, word: &str) -> bool {
    texts_of(plan, command).any(|text| text.contains(word))
}

/// That of `command`, and of the graders and `files` that it names.
fn texts_of<'a>(plan: &'a Plan, command: &'a str) -> impl Iterator<Item = &'a str> {
    let scripts = plan.injected.graders.iter().chain(plan.injected.extra_files.iter());
    let named = scripts.filter(|(path, _)| command.contains(base_name(path)));
    named.filter_map(|(_, file)| file.text()).chain([command])
}

pub fn names_tests(glob: &str) -> bool {
    pattern!(r"(?i)test|spec").is_match(glob)
}

fn is_test_file(path: &str) -> bool {
    let is_cache =
        pattern!(r"(^|/)(\.[^/]+|node_modules|target|obj|bin|__pycache__)/").is_match(path);
    !is_cache && pattern!(r"(^|/)(tests?|specs?|__tests__)/|(^|/)(test_[^/]*|tests?\.\w+|conftest\.py)$|[._-](test|spec)s?\.\w+$|Tests?\.\w+$").is_match(path)
}
