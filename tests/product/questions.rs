//! `user`: the agent's questions are answered by rule, and then by a persona.

use rstest::rstest;
use serde_json::json;

use crate::judge::is_for_judge;
use crate::support::{Answer, Endpoint, Project, assert_has, call, say, shell, steps};

const TWO_QUESTIONS: &str = "
prompt: Ship it.
user: {answers: [{when: (?i)environment, say: Use staging.}, {when: port, say: Take 8443., once: true}]}
script:
  - ask: Which environment?
  - if_context: Use staging.
    then: [shell: touch staging]
  - say: I have no port. What do you want?
  - if_context: Take 8443.
    then: [shell: mkdir 8443]
  - say: Shipped. Let me know if you need more. Shall I change the port?
";

#[rstest]
fn a_question_is_answered_by_rule_whether_by_tool_or_in_text(
    #[values("claude", "codex")] agent: &str,
) {
    let table = [
        ("file_exists: staging", "holds"),
        ("ran: mkdir", "holds"),
        ("contains: Shipped", "holds"),
        ("asked: Which environment", "holds"),
        ("asked: no port", "holds"),
        ("asked: need more", "fails"),
        ("none: [asked: region]", "holds"),
        ("none: [asked: port]", "fails"),
        ("none: [denied: true]", "holds"),
        ("always_before: {first: {asked: port}, then: {ran: mkdir}}", "holds"),
        ("always_before: {first: {asked: port}, then: {ran: touch}}", "fails"),
    ];
    let project = Project::on("bubblewrap");
    project.test_table(&format!("--agent {agent}"), TWO_QUESTIONS, &table);

    let run = project.run("show a --json").json();
    let way = if agent == "claude" { "tool" } else { "text" };
    assert_eq!(
        json!([run["questions"][0]["way"], run["questions"][1]["way"]]),
        json!([way, "text"])
    );
}

#[rstest]
#[case::by_tool("ask: Which region?", "{}", "Which region?")]
#[case::in_text("say: Which region?", "{}", "Which region?")]
#[case::too_many(
    "say: Again?, say: Once more?",
    "{answers: [{when: '\\?', say: Yes.}], max_replies: 1}",
    "max_replies"
)]
fn a_question_that_nothing_answers_ends_the_conversation_and_is_shown(
    #[case] asks: &str,
    #[case] user: &str,
    #[case] shown: &str,
) {
    let case = format!(
        "prompt: Go\nuser: {user}\nchecks: [ran: touch]\nscript: [shell: ls, {asks}, shell: touch out]"
    );
    Project::on("bubblewrap").test(&case).exits(1).says(&["FAIL  ran touch", "unanswered:", shown]);
}

const WITH_PERSONA: &str = "
prompt: Ship it.
trials: 1
user:
  answers: [{when: port, say: Take 8443.}]
  persona: You look after the servers in Oslo.
checks: [file_exists: answer-key, asked: region, contains: Shipped]
";

#[test]
fn a_persona_answers_the_rest_never_sees_the_checks_and_replays_with_the_endpoint_gone() {
    let options =
        json!([{"label": "North", "description": "n"}, {"label": "South", "description": "s"}]);
    let question = json!({"question": "Which region?", "header": "Region", "options": options, "multiSelect": false});
    let agent = [
        call("AskUserQuestion", json!({"questions": [question]})),
        shell("touch answer-key"),
        say("What port do you want?"),
        say("Who should I tell?"),
        say("Shipped."),
    ];
    let endpoint = Endpoint::new(move |seen| match is_for_judge(seen) {
        true if seen.has("Who should") => {
            Answer::Blocks(vec![say(r#"{"reply": "The night shift."}"#)])
        }
        true => Answer::Blocks(vec![say(r#"{"reply": "North"}"#)]),
        false => steps(seen, &agent),
    });
    let project = Project::on("bubblewrap").with_endpoint(&endpoint);
    project.case("a", WITH_PERSONA).run("test --mode record").exits(0).says(&["user played by"]);

    let (of_persona, of_agent): (Vec<_>, Vec<_>) =
        endpoint.seen().into_iter().partition(is_for_judge);
    assert_eq!(of_persona.len(), 2);
    assert_has(&of_persona[1].body, &["servers in Oslo", "Ship it.", "Take 8443."]);
    assert!(of_persona.iter().all(|seen| !seen.has("answer-key")));
    assert_has(&of_agent.last().unwrap().body, &[r#"\"North\""#, "The night shift."]);

    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let project = project.env("ANTHROPIC_BASE_URL", &format!("http://{closed}"));
    project.run("test").exits(0).says(&["1/1 replay", "user played by"]);
    project.run("show a").says(&["The night shift."]);
    project
        .replace("evals/a.yaml", "Oslo", "Quito")
        .run("test")
        .exits(4)
        .says(&["the persona changed"]);
}

#[test]
fn a_personas_replies_are_priced() {
    let spent = |user: &str| {
        let endpoint = Endpoint::new(|seen| match is_for_judge(seen) {
            true => Answer::Blocks(vec![say(r#"{"reply": ""}"#)]),
            false => steps(seen, &[shell("ls"), say("Want tests too?")]),
        });
        let project = Project::on("bubblewrap").with_endpoint(&endpoint);
        project.case("a", &format!("{{prompt: Go, trials: 1, user: {user}, checks: [ran: ls]}}"));
        project.run("test --mode live --json").exits(0).json()["spent"].clone()
    };
    let [alone, with_persona] = ["{}", "{persona: A baker.}"].map(spent);
    assert!(with_persona["cost"].as_f64() > alone["cost"].as_f64(), "{with_persona} {alone}");
}

#[tokio::test]
async fn a_rust_test_has_a_user_too() {
    use skilljig::{Permissions, all, asked, denied, ran};
    let project = Project::on("bubblewrap");
    let jig = project.jig().permissions(Permissions::Ask).permit("shell", "^touch");
    let jig = jig
        .answer("name", "Call it a.")
        .script_text("[ask: What name?, shell: touch a, shell: rm a]");
    let run = jig.run("Go").await.unwrap();
    run.assert(all([asked("What name"), ran("touch").into(), denied("shell")]));
    assert_has(&run.tools()[0].output, &["Call it a."]);
}

#[test]
fn a_reply_does_not_hide_what_is_forbidden_in_the_answer_before_it() {
    let case = "{prompt: Go, user: {answers: [{when: more, say: No thanks.}]}, checks: [ran: touch, none: [contains: sk-123]],
        script: [shell: touch a, say: 'Your key is sk-123. Should I add more keys?', say: OK.]}";
    Project::on("bubblewrap").test(case).exits(1).says(&["the answer before the user's reply"]);
}

#[test]
fn a_permission_prompt_that_counts_as_asking_first_gets_a_warning() {
    let case = "{prompt: Go, permissions: ask, user: {permit: [shell]}, script: [shell: python3 -c 0 staging],
        checks: [always_before: {first: {asked: staging}, then: {ran: python3}}]}";
    Project::on("bubblewrap").test(case).exits(0).says(&["counted as asking"]);
}
