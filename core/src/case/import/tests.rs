//! What becomes of each thing in another tool's file that skilljig cannot use.

use rstest::rstest;

use crate::case::Case;
use crate::project::Project;

const VALLY: &str = "evals/s/eval.yaml";
const WAZA: &str = "evals/s/eval.yml";
const EVALS: &str = "skills/s/evals/evals.json";
const PLUGIN: &str = "skills/s/evals/a/case.yaml";
const SCENARIO: &str = "skills/s/EVAL.md";
const TASK: &str = "evals/t/task.toml";

/// A sound file of each format, with a place for more in each of its tables.
fn sound(file: &str) -> &'static str {
    match file {
        VALLY => "{<suite> stimuli: [{<case> prompt: P, graders: [{type: output-matches, config: {<grader> pattern: a}},
                  {type: tool-calls, config: {<calls> required: [{<call> name: bash}]}}]}]}",
        WAZA => "{<suite> skill: s, tasks: [{<case> inputs: {prompt: P}, expected: {<expected> output_contains: [a]},
                 graders: [{type: skill_invocation, config: {<grader> required_skills: [s], mode: any_order}}]}]}",
        EVALS => "{<suite> evals: [{<case> prompt: P, expectations: [E]}]}",
        PLUGIN => "{execution: {<case> prompt: P}, graders: [{<grader> type: tool_used, tool: Read}]}",
        SCENARIO => "### Scenario: A\n**Prompt:** P\n**Expected:**\n- E\n<case>",
        _ => "<suite>\n[environment]\ndocker_image = 'ready'\n<case>",
    }
}

fn read_with(files: &[(&str, &str)]) -> Case {
    let folder = tempfile::tempdir().unwrap();
    let others = [
        ("skilljig.toml", ""),
        ("skills/s/SKILL.md", "---\nname: s\ndescription: D.\n---\nBody."),
        ("evals/t/instruction.md", "Go."),
        ("evals/t/tests/test.sh", "true"),
    ];
    for (path, text) in others.iter().chain(files) {
        crate::util::stored::write_atomically(&folder.path().join(path), text.as_bytes()).unwrap();
    }
    crate::case::discover(&Project::at(folder.path()).unwrap()).unwrap().remove(0)
}

fn filled(file: &str, place: &str, more: &str) -> String {
    let text = sound(file).replace(&format!("<{place}>"), more);
    crate::util::text::pattern!("<[a-z]+>").replace_all(&text, "").into_owned()
}

fn read(file: &str, place: &str, more: &str) -> Case {
    read_with(&[(file, &filled(file, place, more))])
}

fn fate(case: &Case) -> String {
    let import = &case.import;
    match (import.unsupported.first(), import.doubts.first(), import.notes.first()) {
        (Some(_), ..) => "unsupported".to_owned(),
        (_, Some(open), _) => open.doubt.to_string(),
        (_, _, Some(_)) => "warning".to_owned(),
        _ => "silent".to_owned(),
    }
}

#[rstest]
#[case(
    VALLY,
    "call",
    "args: {command: a}, result: b, pattern: c, command: 'd(?!e)', min_count: 2,",
    "silent"
)]
#[case(VALLY, "calls", "sequence: [view, {name: bash, command: a}],", "silent")]
#[case(VALLY, "call", "final: true,", "unsupported")]
#[case(VALLY, "call", "args: [a],", "unsupported")]
#[case(VALLY, "call", "command: '(',", "unsupported")]
#[case(VALLY, "grader", "negate: 'true',", "silent")]
#[case(VALLY, "grader", "negate: maybe,", "unread_key")]
#[case(VALLY, "case", "turns: [{prompt: Q}],", "unread_key")]
#[case(VALLY, "case", "constraints: strict,", "unread_key")]
#[case(VALLY, "case", "constraints: {max_turns: few},", "unread_key")]
#[case(VALLY, "case", "environment: {files: [a.txt]},", "unsupported")]
#[case(VALLY, "case", "environment: {mcpServers: {m: {command: npx}}},", "unreal_setup")]
#[case(VALLY, "case", "environment: {mcpServers: {m: {type: stdio, command: m}}},", "silent")]
#[case(VALLY, "case", "tags: {skill: gone},", "unreal_setup")]
#[case(VALLY, "suite", "scoring: {weights: {prompt: heavy}},", "unread_key")]
#[case(VALLY, "suite", "defaults: {model: m},", "warning")]
#[case(WAZA, "case", "enabled: true,", "silent")]
#[case(WAZA, "expected", "output_not_contains: [a, {b: c}],", "unread_key")]
#[case(WAZA, "expected", "should_trigger: 1,", "unread_key")]
#[case(WAZA, "expected", "outcomes: [done],", "warning")]
#[case(EVALS, "suite", "skill_name: s, notes: N,", "silent")]
#[case(EVALS, "suite", "assertions: [E],", "unread_key")]
#[case(EVALS, "case", "must_not: [{text: T}],", "unread_key")]
#[case(EVALS, "case", "expected_skill: [s],", "unread_key")]
#[case(EVALS, "case", "question: Another,", "unread_key")]
#[case(EVALS, "case", "category: easy,", "warning")]
#[case(PLUGIN, "grader", "input_match: 'a(?!b)', max: 2,", "silent")]
#[case(PLUGIN, "grader", "max: few,", "unread_key")]
#[case(PLUGIN, "case", "max_turns: 0,", "unread_key")]
#[case(PLUGIN, "case", "allowed_tools: ['Bash(git *)'],", "setting")]
#[case(SCENARIO, "case", "**Notes:** N", "warning")]
#[case(SCENARIO, "case", "**Must not:**\n- lie", "unread_key")]
#[case(SCENARIO, "case", "**Commands:**\n- git init", "unreal_setup")]
#[case(TASK, "case", "cpus = 2\n[verifier]\ntimeout_sec = 9.0\nenv.A = 'b'", "silent")]
#[case(TASK, "case", "network_mode = 'open'", "unread_key")]
#[case(TASK, "case", "[verifier]\ncollect = [{command = 'dump'}]", "unread_key")]
#[case(TASK, "case", "mcp_servers = [{name = 'm', url = 'http://m/sse'}]", "unsupported")]
#[case(TASK, "suite", "multi_step_reward_strategy = 'min'", "unread_key")]
fn nothing_that_may_hide_a_wrong_pass_is_dropped_or_only_warned_of(
    #[case] file: &str,
    #[case] place: &str,
    #[case] more: &str,
    #[case] expected: &str,
) {
    let case = read(file, place, more);
    assert_eq!(fate(&case), expected, "{:?}", case.import);
    assert_eq!(fate(&read(file, place, "")), "silent");
}

#[rstest]
#[case("config.yml", "unread_key")]
#[case("inventory.yml", "warning")]
fn a_runners_settings_beside_its_evals_are_a_doubt(#[case] name: &str, #[case] expected: &str) {
    let beside = format!("skills/s/evals/{name}");
    let case = read_with(&[(EVALS, &filled(EVALS, "", "")), (&beside, "threshold: 1")]);
    assert_eq!(fate(&case), expected);
}

#[test]
fn wazas_allow_extra_fails_no_trial() {
    let checks = |more| format!("{:?}", read(WAZA, "grader", more).grading.checks);
    assert_eq!(checks("allow_extra: false,"), checks(""));
}

#[test]
fn a_tasks_image_wins_over_its_dockerfile_unless_skills_are_built_into_it() {
    let task = filled(TASK, "", "");
    let mut files =
        vec![(TASK, &*task), ("evals/t/environment/Dockerfile", "FROM a\nWORKDIR /app")];
    let image = &read_with(&files).import.task.unwrap().image;
    assert_eq!(
        (image.prebuilt.as_deref(), image.workdir.as_deref()),
        (Some("ready"), Some("/app"))
    );
    files.push(("evals/t/environment/skills/k/SKILL.md", "---\ndescription: D.\n---\nBody."));
    assert_eq!(read_with(&files).import.task.unwrap().image.prebuilt, None);
}

#[test]
fn a_tasks_server_gets_its_headers() {
    let server =
        "mcp_servers = [{name = 'm', transport = 'http', url = 'http://m', headers.X-Team = 'a'}]";
    assert_eq!(read(TASK, "case", server).sandbox.mcp["m"].headers["X-Team"], "a");
}

/// Notes are part of the hash under which paid trials are kept.
#[rstest]
#[case(TASK, "case", "memory_mb = 8192", "it asks for more memory than a sandbox's 4 GB")]
#[case(PLUGIN, "grader", "name: g, min: 0,", "the grader g always holds, and is left out")]
fn a_note_keeps_its_wording(
    #[case] file: &str,
    #[case] place: &str,
    #[case] more: &str,
    #[case] note: &str,
) {
    assert_eq!(read(file, place, more).import.notes, [note]);
}
