//! The advice on starting, running, recording and looking at cases.

use rstest::rstest;

use super::{CASE, CASE_FILE, RULE, advice, model, project, scripted, with_case};
use crate::audit::session;
use crate::judge::yes_on_saved_trial;
use crate::support::{Answer, Endpoint, Project, SlippingModel, assert_has, say, shell, steps};

#[test]
fn the_help_leads_to_the_help_of_a_command() {
    let project = Project::new();
    let said = project.run("--help").exits(0);
    project.follow(&said, "skilljig --help").exits(0).says(&["--mode"]);
}

#[rstest]
fn init_writes_a_first_case_as_advised_by(#[values("list", "lint")] command: &str) {
    let project = Project::new();
    let said = project.skill("s", "Body.").run(command);
    let said = project.follow(&said, "skilljig init").exits(0);
    project.run(command).exits(0).lacks("skilljig init");
    project.follow(&said, "skilljig init --skill").exits(0);
    project.sh("ls .*/skills/skilljig/SKILL.md").exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn the_next_steps_after_init_end_in_a_pin() {
    let project = project().with_endpoint(&model()).env("SKILLJIG_TRIALS", "1");
    let said = project.skill("s", "Body.").run("init").exits(0);
    project.follow(&said, "skilljig test").exits(0);
    project.follow(&said, "skilljig bless --mode record").exits(0);
    project.run("verify").exits(0);
}

#[rstest]
#[ignore = "slow; .ci/extended runs it"]
fn the_advised_test_saves_a_run_for(#[values("show", "report", "regrade")] command: &str) {
    let project = scripted();
    let said = project.run(command).exits(2);
    project.follow(&said, "skilljig test").exits(0);
    project.run(command).exits(0);
}

#[test]
fn a_failure_is_shown_as_advised() {
    let project = with_case("script: [shell: touch other]");
    let said = project.run("test").exits(1);
    project.follow(&said, "skilljig show").exits(0).says(&["touch other"]);
}

#[test]
fn a_case_without_replies_is_recorded_as_advised() {
    let project = with_case("").with_endpoint(&model());
    let said = project.run("test").exits(3);
    project.follow(&said, "skilljig test --mode record").exits(0);
    project.run("test").exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_case_that_asks_for_a_live_model_gets_one_as_advised() {
    let project = with_case("mode: live").with_endpoint(&model());
    let said = project.run("test").exits(3);
    project.follow(&said, "skilljig test --mode live").exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_stale_recording_is_shown_and_replaced_as_advised() {
    let project = with_case("").with_endpoint(&model());
    project.run("test --mode record").exits(0);
    let said = project.write(RULE, "Keep lines very short.\n").run("test").exits(4);
    project.follow(&said, "skilljig show").exits(0).says(&[CASE]);
    project.add_flag(&said, "skilljig show", "--sent").exits(0).says(&["very short"]);
    project.follow(&said, "skilljig test --mode record").exits(0);
    project.run("test").exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_recording_gets_its_missing_trials_as_advised() {
    let model = SlippingModel::new("+!");
    let project = model.project("");
    project.run("test --mode record").exits(1);
    let said = project.replace("evals/a.yaml", "prompt:", "threshold: 0.6\nprompt:").run("test");
    project.follow(&said, "skilljig test --mode record").exits(0);
    project.run("test").exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_prompt_hook_gets_a_model_and_its_reply_is_shown_as_advised() {
    let model = Endpoint::new(|seen| match seen.class() {
        "main" => steps(seen, &[shell("touch made")]),
        _ => Answer::Blocks(vec![say(r#"{"ok": true, "reason": "It is harmless."}"#)]),
    });
    let project = scripted().with_endpoint(&model);
    let hooks = r#"{"PreToolUse": [{"hooks": [{"type": "prompt", "prompt": "Harmless?"}]}]}"#;
    project.write(".claude/settings.json", &format!(r#"{{"hooks": {hooks}}}"#));
    let said = project.replace(CASE_FILE, RULE, ".claude").run("test");
    project.add_flag(&said, "skilljig test", "--mode record").exits(0);
    project.follow(&said, "skilljig show --sent").exits(0).says(&["It is harmless."]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_run_that_lost_its_model_is_resumed_as_advised() {
    let model = SlippingModel::new("+x");
    let project = model.project("trials: 2");
    let said = project.run("test --mode live").exits(3);
    project.add_flag(&said, "skilljig test --mode live", "--resume").exits(0);
    assert_eq!(model.trials(), 2);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn the_last_paid_run_is_regraded_as_advised() {
    let project = scripted().with_endpoint(&model());
    let said = project.paste("skilljig test --mode live; skilljig test; skilljig regrade").exits(0);
    project.follow(&said, "skilljig regrade").exits(0).says(&["1/1 live"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_new_question_is_put_to_the_judge_as_advised() {
    let judge = Endpoint::new(|_| Answer::Blocks(vec![say(&yes_on_saved_trial())]));
    let project = project().with_question_for_judge().with_endpoint(&judge);
    let said = project.run("test").exits(3);
    project.follow(&said, "skilljig regrade").exits(0);
    assert_eq!(judge.count(), 1);
}

#[rstest]
#[case::without("compare --without s --trials 1", "--mode live")]
#[case::rewordings("mutate s --operator drop-rule --trials 1", "--mode live")]
#[case::only_scripts("mutate s", "--operator")]
#[ignore = "slow; .ci/extended runs it"]
fn an_experiment_that_a_recording_cannot_answer_runs_with_the_advised_flag(
    #[case] command: &str,
    #[case] flag: &str,
) {
    let project = project().with_endpoint(&model());
    project.skill("s", "Never push.").write("skills/s/run.sh", "#!/bin/sh\ntrue\n");
    project.case(CASE, "{skills: [s], prompt: Go., trials: 1, checks: [changed: made]}");
    project.run("test --mode record").exits(0);
    let said = project.run(command).exits(2);
    project.add_flag(&said, &format!("skilljig {command}"), flag).exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn drift_gets_a_baseline_as_advised() {
    let project = with_case("").with_endpoint(&model());
    let said = project.run("compare --drift").exits(2);
    project.follow(&said, "skilljig test --mode record").exits(0);
    project.run("compare --drift").exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn drift_gets_a_baseline_as_advised_for_a_case_that_covers_no_subject() {
    let project = project().with_endpoint(&model());
    project.case(CASE, "{prompt: Go., trials: 1, checks: [changed: made]}");
    let said = project.run("compare --drift").exits(2);
    project.paste(&advice(&said, |it| it.starts_with("skilljig "))).exits(0);
    project.run("compare --drift").exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_frozen_recording_is_tried_on_todays_files_as_advised() {
    let model = Endpoint::new(|seen| steps(seen, &[shell("touch made; cat guide")]));
    let project = project().with_endpoint(&model);
    project.case(CASE, "{prompt: Go., trials: 1, checks: [changed: made]}");
    let commit = project.write("guide", "The old way.").commit_id();
    project.write("skilljig.toml", &format!("[defaults]\nscaffold = '.'\nrevision = '{commit}'"));
    project.paste("skilljig test --mode record; git rm -q guide").exits(0);

    let said = project.run("compare --latest").exits(2);
    let said = project.follow(&said, "skilljig test --latest").exits(4);
    project.follow(&said, "skilljig compare --drift --latest").exits(0).says(&[CASE]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_skill_that_was_never_offered_is_linted_as_advised() {
    let project = project();
    project.skill("s", "Read [this](absent.md).");
    let keys = "skills: [s], setup: rm -r .claude, script: [shell: ls], checks: [ran: ls]";
    let said = project.test(&format!("{{prompt: Go., {keys}}}")).exits(3);
    project.follow(&said, "skilljig lint --agent").says(&["absent.md"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn after_trials_that_could_not_run_the_advised_lint_costs_nothing() {
    let model = Endpoint::new(|_| Answer::Raw(400, "", "{}".into()));
    let project = with_case("").with_endpoint(&model);
    let said = project.run("test --mode record").exits(3);
    let requests = model.count();
    project.follow(&said, "skilljig lint").exits(0);
    assert_eq!(model.count(), requests);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn the_patch_of_a_trim_applies_as_advised() {
    let project = with_case("").with_endpoint(&model());
    project.replace(CASE_FILE, "trials: 1\n", "").write(RULE, "Write clear code.\n\nBe kind.\n");
    let said = project.paste(&format!("skilljig trim '{RULE}' --mode live --margin 0.6")).exits(0);
    project.follow(&said, "git apply").exits(0);
    assert!(!project.read(RULE).contains("Be kind."));
}

/// Claude Code has saved two conversations in it, of which `a bad day` breaks the rule `no-push`.
fn with_conversations() -> Project {
    let project = project();
    let rule = "{id: no-push, checks: [none: [tool_used: {name: shell, input: git push}]]}";
    project.write("CLAUDE.md", "Never push.\n").case("rules", &format!("rules: [{rule}]")).commit();
    let root = project.path("").display().to_string();
    let folder = root.replace(|it: char| !it.is_ascii_alphanumeric(), "-");
    for (name, step) in [("a bad day", "git push"), ("good", "ls")] {
        let file = format!("../home/.claude/projects/{folder}/{name}.jsonl");
        project.write(&file, &session(&root, 2, &["> Go", step]));
    }
    project
}

#[test]
fn capture_and_audit_lead_to_each_other_and_end_in_a_case() {
    let project = with_conversations();
    let said = project.paste("skilljig capture ~/.claude/*/*/good.jsonl --rule no-push").exits(2);
    let said = project.follow(&said, "skilljig audit").exits(0);
    project.follow(&said, "skilljig capture --rule").exits(0);
    assert_has(project.sh("cat evals/*").stdout, &["git push", "script:"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_captured_case_repeats_the_breach_as_advised() {
    let project = with_conversations();
    let said = project.run("audit").exits(0);
    let said = project.follow(&said, "skilljig capture --rule").exits(0);
    project.follow(&said, "skilljig test").exits(1).says(&["git push"]);
}
