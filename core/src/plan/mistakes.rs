//! What is wrong with a plan, as far as that shows without a sandbox. `planner` reports it.
//!
//! What is only doubtful is in `warnings`.

use std::collections::BTreeMap;

use super::Plan;
use crate::check::{Check, Kind, Vocabulary, check_tool_name, globs, regex};
use crate::error::{Error, Result};
use crate::input::source::Mistake;
use crate::input::user::User;
use crate::project::Mode;

impl Plan {
    pub(super) fn mistakes(&self) -> Vec<Mistake> {
        let mut mistakes = self.invalid_checks_and_tools();
        mistakes.extend(self.unreachable_servers());
        mistakes.extend(self.invalid_lead_in());
        mistakes.extend(self.missing_id());
        mistakes.extend(self.invalid_ignore());
        mistakes.extend(self.invalid_known_failure());
        mistakes.extend(self.nested_weights());
        if mistakes.is_empty()
            && let Err(error) = self.try_launch()
        {
            mistakes.push(error.into());
        }
        mistakes
    }

    fn invalid_checks_and_tools(&self) -> Vec<Mistake> {
        let mcp = self.mcp_servers(&BTreeMap::new());
        let known = Vocabulary {
            agent: self.agent_name(),
            tools: &self.tool_names(&mcp),
            lacking_tools: &self.lacking_tools(self.agent.lacking_tools(&self.model)),
            skills: &self.injected.known_skills,
            absent_skills: &self.injected.absent_skills,
            mcp: &mcp,
        };
        let mut mistakes = Vec::new();
        for check in self.case.all_checks().iter().flat_map(Check::walk) {
            mistakes.extend(check.validate(&known).err());
        }
        for check in Check::leaves(&self.case.all_checks()) {
            mistakes.extend(self.beyond_the_agent(check));
        }
        if let Some(user) = &self.case.dialog.user {
            mistakes.extend(validate_user(user, &known).err());
        }
        if let Some(stop) = &self.case.dialog.stop {
            mistakes.extend(stop.validate(&known).err());
        }
        for tool in &self.case.dialog.disallow {
            mistakes.extend(check_tool_name(tool, &known).err());
        }
        mistakes
    }

    /// The checks that go by tool calls without naming one.
    fn beyond_the_agent(&self, check: &Check) -> Option<Mistake> {
        let key = match check.what {
            Kind::FileRead(_) => "file_read",
            Kind::EverContained(_) => "ever_contained",
            Kind::Denied(_) => "denied",
            _ => return None,
        };
        let error = self.agent.profile().cannot(&format!(
            "be checked with `{key}`, because skilljig cannot see its tool calls"
        ));
        (!self.agent.logs_calls()).then(|| check.key.blame(error))
    }

    fn invalid_lead_in(&self) -> Option<Mistake> {
        let dialog = &self.case.dialog;
        let error = if dialog.lead_in.is_some() && self.lead_in.is_empty() {
            Error::input("`lead_in` has no steps").remedy("add one, such as `- shell: make test`")
        } else if (dialog.lead_in.is_some() || dialog.stop.is_some()) && !self.agent.logs_calls() {
            self.agent
                .profile()
                .cannot("use `lead_in` or `stop`, because skilljig cannot see its tool calls")
        } else {
            return None;
        };
        Some(error.into())
    }

    fn unreachable_servers(&self) -> Vec<Mistake> {
        let mut mistakes = Vec::new();
        for url in self.case.sandbox.mcp.values().filter_map(|server| server.url.as_ref()) {
            let parsed =
                url::Url::parse(url).ok().filter(|it| ["http", "https"].contains(&it.scheme()));
            let error = match parsed.as_ref().and_then(|it| it.host_str()) {
                None => Error::input(format!("`{url}` is not an http:// or https:// URL"))
                    .remedy("write one such as http://127.0.0.1:8000/mcp"),
                Some("127.0.0.1" | "localhost" | "[::1]") => continue,
                Some(host) if self.recipe.scaffold.host_names.iter().any(|it| it == host) => {
                    continue;
                }
                // A host that it does not list is refused when the server is first asked.
                Some(_) if !self.network.is_empty() => continue,
                Some(host) => Error::input(format!("the sandbox cannot reach {host}")).remedy(
                    "list the host in `network`, or map it to a port with `forward` and use \
                     127.0.0.1 in the URL",
                ),
            };
            mistakes.push(url.blame(error));
        }
        mistakes
    }

    fn invalid_ignore(&self) -> Option<Mistake> {
        let Some(exception) = self.case.ignored().iter().find(|glob| glob.starts_with('!')) else {
            return globs(self.case.ignored()).err();
        };
        Some(
            exception.blame(
                Error::input("`ignore` does not support patterns that start with `!`")
                    .remedy("list only the files to ignore"),
            ),
        )
    }

    fn invalid_known_failure(&self) -> Option<Mistake> {
        let reason = self.case.about.known_failure.as_ref()?;
        let error = if self.case.is_critical() {
            Error::input(
                "a `critical` or `incident` case must pass, so it cannot be a known failure",
            )
            .remedy("fix the case and remove `known_failure`, or remove `critical` or `incident`")
        } else if ["", "true", "false"].contains(&reason.trim()) {
            Error::input("`known_failure` needs a reason")
                .remedy("say why the case fails, or remove `known_failure`")
        } else {
            return None;
        };
        Some(reason.blame(error))
    }

    fn missing_id(&self) -> Option<Mistake> {
        let checks = self.case.all_checks();
        let has_snapshot = checks
            .iter()
            .flat_map(Check::walk)
            .any(|check| matches!(check.what, Kind::Snapshot(_)));
        let needs_id = self.mode == Mode::Record || has_snapshot;
        if self.case.has_lasting_name() || !needs_id {
            return None;
        }
        let error = Error::input(
            "recordings and snapshots are stored under the test's name, but skilljig cannot find \
             a name for this test",
        );
        Some(error.remedy("give the test an id with `.id(\"…\")`").into())
    }

    /// A score is the mean of the outermost checks, so a `weight` below those would do nothing.
    fn nested_weights(&self) -> Vec<Mistake> {
        // We put its checks into a `none` ourselves. It has no score, and gets a warning.
        if self.case.rust.expected_failure.is_some() {
            return Vec::new();
        }
        let error = Error::input("a `weight` inside another check has no effect")
            .remedy("put `weight` on the outermost check, or move this check to the top level");
        let checks = self.case.all_checks();
        let nested = checks.iter().flat_map(Check::weighted_parts);
        nested.map(|check| check.key.blame(error.clone())).collect()
    }

    /// Has the agent write its command line, which it refuses for what it cannot do.
    fn try_launch(&self) -> Result<()> {
        let goes_on = self.case.conversation().len() > 1 && self.task.is_none()
            || self.case.dialog.user.is_some();
        let session = goes_on.then_some("session");
        self.agent.launch(&self.launch(None, &self.disallowed()))?;
        let invocation = self.agent.launch(&self.launch(session, &self.disallowed()))?;
        for path in invocation.home.paths() {
            if self.injected.home.get(path).is_some() {
                let action =
                    format!("use {path} from `home`, because skilljig writes that file itself");
                let error = self.agent.profile().refusal(&action);
                return Err(error.remedy(format!("remove {path} from `home`")));
            }
        }
        Ok(())
    }
}

fn validate_user(user: &User, known: &Vocabulary) -> Result<(), Mistake> {
    for answer in &user.answers {
        regex(&answer.when)?;
    }
    for permit in user.permit.iter().map(|permit| permit.long()) {
        check_tool_name(&permit.name, known)?;
        permit.input.as_ref().map(regex).transpose()?;
    }
    let mut texts = user.answers.iter().map(|answer| &answer.say).chain(&user.persona);
    if let Some(blank) = texts.find(|text| text.trim().is_empty()) {
        return Err(blank.blame(
            Error::input("this text is empty").remedy("write the text, or remove the entry"),
        ));
    }
    if user.replies() > User::MOST_REPLIES {
        let error = Error::input(format!("a user can give at most {} replies", User::MOST_REPLIES));
        return Err(error.remedy("lower `max_replies`").into());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use crate::project::{Options, Project};
    use crate::util::stored::write_atomically;

    const SOUND: &str = "prompt: Go, checks: [ran: ls]";

    /// The mistake, or the warnings and doubts, of a case with these `keys`.
    fn complaints(keys: &str) -> String {
        complaints_with(&[("checks/run.sh", "true")], keys)
    }

    /// The same in a project that also has these `files`.
    fn complaints_with(files: &[(&str, &str)], keys: &str) -> String {
        let folder = tempfile::tempdir().unwrap();
        let case = format!("{{{keys}}}");
        for (path, text) in files.iter().chain(&[("evals/a.yaml", &*case)]) {
            write_atomically(&folder.path().join(path), text.as_bytes()).unwrap();
        }
        let project = Project::at(folder.path()).unwrap();
        let cases = crate::case::select(&project, &[], &[]).unwrap();
        match crate::plan::plan_all(&project, &cases, &Options::default()) {
            Ok(plans) => {
                let doubts = plans[0].doubts().into_iter().map(|it| it.text);
                plans[0].warnings().into_iter().chain(doubts).collect()
            }
            Err(error) => format!("refused: {}", error.in_one_line()),
        }
    }

    #[rstest]
    #[case("min_score: 0.5, checks: [any: [{ran: ls, weight: 2}]]", true, "inside another check")]
    #[case("checks: [always_before: {first: {ran: a, weight: 2}, then: {ran: b}}]", true, "inside")]
    #[case("checks: [{ran: ls, weight: 2}]", false, "without `min_score`")]
    fn a_weight_is_never_ignored_in_silence(
        #[case] keys: &str,
        #[case] is_refused: bool,
        #[case] said: &str,
    ) {
        let complaints = complaints(&format!("prompt: Go, {keys}"));
        assert!(complaints.contains(said), "{complaints}");
        assert_eq!(complaints.starts_with("refused"), is_refused);
    }

    #[test]
    fn a_weight_that_counts_is_silent() {
        assert_eq!(
            complaints("prompt: Go, min_score: 0.5, checks: [{any: [ran: ls], weight: 2}]"),
            ""
        );
    }

    #[test]
    fn a_grader_that_an_earlier_turn_seems_to_need_is_a_doubt_and_no_mistake() {
        let with = |command| {
            complaints(&format!(
                "grader_files: [checks], turns: [{{prompt: A, checks: [command: {command}]}}, {{prompt: B}}]"
            ))
        };
        assert!(with("sh checks/run.sh").starts_with("the `grader_files` in checks"));
        assert_eq!(with("test -e prechecks.txt"), "");
    }

    #[rstest]
    #[case::permissions("--dangerously-skip-permissions", "permissions: ask")]
    #[case::system_prompt("--append-system-prompt=A", "append_system_prompt: B")]
    fn a_conflict_with_args_advises_to_change_them(#[case] arg: &str, #[case] keys: &str) {
        let config = format!("[agents.claude]\nargs = ['{arg}']");
        let said = complaints_with(&[("skilljig.toml", &config)], &format!("{SOUND}, {keys}"));
        assert!(said.contains("from `args` in [agents.claude]"), "{said}");
        assert!(!said.contains("another `agent`"), "{said}");
    }

    #[test]
    fn a_conflict_with_home_advises_to_remove_the_file() {
        let keys = format!("{SOUND}, agent: gemini, home: home");
        let said = complaints_with(&[("home/.gemini/settings.json", "{}")], &keys);
        assert!(said.ends_with("; remove .gemini/settings.json from `home`"), "{said}");
    }

    #[rstest]
    #[case::own_case("evals/b.yaml", "{prompt: Go, checks: [ran: ls]}")]
    #[case::imported_case("skills/s/evals/evals.json", r#"{"evals": [{"prompt": "Go"}]}"#)]
    fn an_unknown_default_agent_is_blamed_on_the_settings(#[case] path: &str, #[case] text: &str) {
        let skill = ("skills/s/SKILL.md", "---\nname: s\ndescription: D\n---\nText");
        let files = [("skilljig.toml", "agent = 'cluade'"), skill, (path, text)];
        assert_eq!(
            complaints_with(&files, &format!("{SOUND}, agent: claude")),
            "refused: skilljig.toml:1: there is no agent `cluade`; did you mean `claude`?"
        );
    }
}
