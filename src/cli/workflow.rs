//! The GitHub workflow that `init` writes: its template, filled in for one project.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::Value;

use super::origin::Origin;
use crate::agent;
use crate::case::Case;
use crate::project::{JudgeApi, Project};
use crate::protocol::{Chat, Messages, Protocol};
use crate::run::Tokens;
use crate::util::text::pattern;

const NAME: &str = "skilljig";
const INSTALL_STEP: &str = "- run: skilljig --version # the step that installs it";
const KEY: &str = "ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}";
const WITH_RUST_TESTS: &str = "# With Rust tests: ";
/// For a project whose `bless` does not start them by itself.
const WITH_RUST_TESTS_APART: &str = "# With Rust tests apart: ";

pub(super) struct Workflow<'a> {
    project: &'a Project,
    /// The way from the repository's root to the project: empty, or with a `/` at its end.
    subfolder: String,
    pub origin: Origin,
    has_rust_tests: bool,
    /// The variables that have the keys of the project's agents and of its judge.
    pub keys: BTreeSet<&'static str>,
    /// A limit on cost cannot be kept for these.
    pub models_without_price: BTreeSet<String>,
}

impl<'a> Workflow<'a> {
    pub fn of(project: &'a Project, cases: &[Case], has_rust_tests: bool) -> Self {
        let mut workflow = Self {
            project,
            subfolder: project.subfolder(),
            origin: Origin::of_this_binary(),
            has_rust_tests: has_rust_tests || project.config.rust_tests.is_some(),
            keys: BTreeSet::new(),
            models_without_price: BTreeSet::new(),
        };
        let config = &project.config;
        let default_agent = agent::default_in(project);
        workflow.add_agent(default_agent, config.model.as_deref());
        for sampling in cases.iter().map(|case| &case.sampling) {
            if let Some(agent) = sampling.agent.as_ref().or(sampling.only_for.first()) {
                let of_project = config.model.as_deref().filter(|_| &**agent == default_agent);
                workflow.add_agent(agent, sampling.model.as_deref().or(of_project));
            }
        }
        if config.judge.base_url.is_none() && cases.iter().any(Case::needs_second_model) {
            workflow.keys.insert(match config.judge.provider {
                JudgeApi::Anthropic => Messages.key_variable(),
                JudgeApi::OpenAi => Chat.key_variable(),
            });
        }
        workflow
    }

    /// An agent that does not exist is for `test` to report.
    fn add_agent(&mut self, name: &str, model: Option<&str>) {
        let Ok(agent) = agent::named(name, self.project) else { return };
        let profile = agent.profile();
        self.keys.extend(profile.protocol.map(Protocol::key_variable));
        let model = model.or(profile.default_model);
        let prices = &self.project.config.prices;
        let unpriced = model.filter(|model| prices.cost(model, Tokens::default()).is_none());
        self.models_without_price.extend(unpriced.map(str::to_owned));
    }

    /// Each project of a repository has a workflow, branches and caches under a name of its own.
    fn name(&self) -> String {
        let words = pattern!("[A-Za-z0-9]+").find_iter(&self.subfolder).map(|it| it.as_str());
        Vec::from_iter([NAME].into_iter().chain(words)).join("-")
    }

    /// GitHub looks for workflows only at the repository's root.
    pub fn path(&self) -> PathBuf {
        let mut above = self.project.root.ancestors();
        let root = above.nth(self.subfolder.matches('/').count()).unwrap_or(&self.project.root);
        root.join(format!(".github/workflows/{}.yml", self.name()))
    }

    pub fn text(&self) -> String {
        let has_rust_tests_apart = self.has_rust_tests && self.project.config.rust_tests.is_none();
        let mut text = String::new();
        for line in include_str!("templates/workflow.yml").lines() {
            if line.contains(WITH_RUST_TESTS) && !self.has_rust_tests
                || line.contains(WITH_RUST_TESTS_APART) && !has_rust_tests_apart
            {
                continue;
            }
            let line = line.replace(WITH_RUST_TESTS, "").replace(WITH_RUST_TESTS_APART, "");
            let content = line.trim_start();
            let indentation = &line[..line.len() - content.len()];
            for own in self.in_place_of(content).as_deref().unwrap_or(content).split('\n') {
                text.extend([indentation, own, "\n"]);
            }
        }
        text
    }

    /// What this project has for a `line` of the template. `None` if that is the same for all.
    fn in_place_of(&self, line: &str) -> Option<String> {
        let Self { project, subfolder, .. } = self;
        let (start, value) = match line.split(" # ").next()? {
            _ if line == INSTALL_STEP => return Some(self.origin.steps()),
            KEY => return Some(self.lines_of_keys()),
            "branches: [main]" => {
                return Some(line.replacen(
                    "main",
                    &Value::from(default_branch(project)).to_string(),
                    1,
                ));
            }
            "name: skilljig" => ("name", self.name()),
            "PREFIX: skilljig" => ("PREFIX", self.name()),
            "working-directory: ." if !subfolder.is_empty() => {
                ("working-directory", subfolder.trim_end_matches('/').to_owned())
            }
            "STATE: .skilljig" => {
                ("STATE", format!("{subfolder}{}", project.shown(&project.state())))
            }
            "LOCK: skilljig.lock" => ("LOCK", project.shown(&project.lock())),
            "RECORDINGS: evals/recordings" => ("RECORDINGS", project.shown(&project.recordings())),
            _ => return None,
        };
        let comment = line.find(" # ").map_or("", |start| &line[start..]);
        Some(format!("{start}: {}{comment}", as_text(&value)))
    }

    fn lines_of_keys(&self) -> String {
        let lines = self.keys.iter().map(|key| format!("{key}: ${{{{ secrets.{key} }}}}"));
        let lines = Vec::from_iter(lines);
        // GitHub refuses an empty `env`.
        if lines.is_empty() { KEY.to_owned() } else { lines.join("\n") }
    }
}

/// A YAML string in which GitHub finds no expression of the user's.
fn as_text(text: &str) -> String {
    Value::from(text.replace("${{", "${{ '$' }}{{")).to_string()
}

/// That of `origin`, else one with a usual name, else the current one.
fn default_branch(project: &Project) -> String {
    let target_of = |reference, prefix| {
        let target = project.git(&["symbolic-ref", reference]).ok()?;
        Some(target.trim().strip_prefix(prefix)?.to_owned())
    };
    let usual = ["main", "master"].into_iter().find(|name| project.commit_called(name).is_some());
    target_of("refs/remotes/origin/HEAD", "refs/remotes/origin/")
        .or(usual.map(str::to_owned))
        .or_else(|| target_of("HEAD", "refs/heads/"))
        .unwrap_or("main".to_owned())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn jobs_and_text(settings: &str, case: &str, has_rust_tests: bool) -> (Value, String) {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("evals")).unwrap();
        std::fs::write(folder.path().join("skilljig.toml"), settings).unwrap();
        std::fs::write(folder.path().join("evals/a.yaml"), format!("{{prompt: Go, {case}}}"))
            .unwrap();
        let project = Project::at(folder.path()).unwrap();
        let cases = crate::case::discover(&project).unwrap();
        let text = Workflow::of(&project, &cases, has_rust_tests).text();
        (serde_saphyr::from_str::<Value>(&text).unwrap()["jobs"].take(), text)
    }

    #[rstest]
    #[case("", "checks: [contains: a]", &["ANTHROPIC"])]
    #[case("agent = 'codex'", "checks: [contains: a]", &["OPENAI"])]
    #[case("agent = 'codex'", "checks: [judge: Is it kind?]", &["ANTHROPIC", "OPENAI"])]
    #[case("", "agent: gemini, checks: [contains: a]", &["ANTHROPIC", "GEMINI"])]
    fn only_the_paid_jobs_get_the_keys_that_the_project_needs(
        #[case] settings: &str,
        #[case] case: &str,
        #[case] providers: &[&str],
    ) {
        let (jobs, _) = jobs_and_text(settings, case, true);
        for (name, job) in jobs.as_object().unwrap() {
            let text = job.to_string();
            let secrets = pattern!(r"secrets\.(\w+)_API_KEY").captures_iter(&text);
            let found = BTreeSet::from_iter(secrets.map(|it| it.extract::<1>().1[0]));
            let is_paid = ["record", "drift"].contains(&&**name);
            assert_eq!(Vec::from_iter(found), if is_paid { providers } else { &[] }, "{name}");
            assert!(job["timeout-minutes"].is_u64(), "{name}");
        }
    }

    #[rstest]
    #[case("", false, 0)]
    #[case("", true, 3)]
    #[case::bless_starts_them("rust_tests = 'cargo test'", false, 2)]
    fn rust_tests_get_their_own_steps(
        #[case] settings: &str,
        #[case] has_rust_tests: bool,
        #[case] steps: usize,
    ) {
        let (jobs, text) = jobs_and_text(settings, "checks: [contains: a]", has_rust_tests);
        assert_eq!(jobs.to_string().matches("-- cargo test").count(), steps);
        assert!(!text.contains("# With Rust"));
    }

    #[test]
    fn a_path_stays_text() {
        let (_, text) =
            jobs_and_text("lock = '${{ secrets.A }} #.lock'", "checks: [contains: a]", false);
        let workflow: Value = serde_saphyr::from_str(&text).unwrap();
        assert_eq!(workflow["env"]["LOCK"], "${{ '$' }}{{ secrets.A }} #.lock");
    }
}
