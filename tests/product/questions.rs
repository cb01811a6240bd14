//! `user`: the agent's questions are answered by rule, and then by a persona.

use serde_json::json;

use crate::judge::is_for_judge;
use crate::support::{Answer, Endpoint, Project, assert_has, call, say, shell, steps};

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
#[ignore = "slow; .ci/extended runs it"]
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
#[ignore = "slow; .ci/extended runs it"]
fn a_question_that_nothing_answers_is_shown_with_the_failure() {
    let case = "{prompt: Go, user: {}, checks: [ran: touch], script: [shell: ls, ask: 'Which region?', shell: touch out]}";
    let outcome = Project::on("bubblewrap").test(case).exits(1);
    outcome.says(&["FAIL  ran touch", "unanswered:", "Which region?"]);
}
