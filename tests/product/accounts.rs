//! Which account a live run uses, and that the CLI cannot be sent anywhere else.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rstest::rstest;
use serde_json::json;

use crate::judge::yes_on_saved_trial;
use crate::support::{Answer, Endpoint, Project, REAL_KEY, assert_has, call, say, shell, steps};

const LOGIN: &str = r#"{"claudeAiOauth": {"accessToken": "personal-login"}}"#;

/// An endpoint, and a project on a machine where a personal login lies about.
fn live() -> (Endpoint, Project) {
    let endpoint = Endpoint::new(|seen| match seen.has("You judge") {
        true => Answer::Blocks(vec![say(&yes_on_saved_trial())]),
        false => steps(seen, &[shell("echo hello >made")]),
    });
    let project = Project::new().with_endpoint(&endpoint).env("SKILLJIG_MODE", "live");
    project.write("../home/.claude/.credentials.json", LOGIN);
    project.case("a", "{prompt: Go, trials: 1, checks: [changed: made]}");
    (endpoint, project)
}

#[test]
fn a_token_goes_with_its_custom_headers_and_is_named_first() {
    let (endpoint, project) = live();
    let project = project
        .with_question_for_judge()
        .env("ANTHROPIC_AUTH_TOKEN", "token")
        .env("ANTHROPIC_CUSTOM_HEADERS", "X-Team: north\r\nX-Pass: a:secret:too");
    let outcome = project.run("regrade").exits(0);
    let announcement = format!("at {}, with the key in ANTHROPIC_AUTH_TOKEN", endpoint.url());
    assert!(outcome.stderr.find(&announcement).unwrap() < outcome.stderr.find("trial 1").unwrap());
    let headers = &endpoint.seen()[0].headers;
    assert_eq!(
        [&headers["authorization"], &headers["x-team"], &headers["x-pass"]],
        ["Bearer token", "north", "a:secret:too"]
    );
    project.sh("grep -ra a:secret:too .").exits(1);
}

/// The variables of a user of `cloud`, which `endpoint` stands in for.
fn on_cloud(project: Project, cloud: &str, endpoint: &Endpoint) -> Project {
    let url_variable = if cloud == "MANTLE" { "BEDROCK_MANTLE" } else { cloud };
    project
        .env(&format!("CLAUDE_CODE_USE_{cloud}"), "1")
        .env(&format!("ANTHROPIC_{url_variable}_BASE_URL"), &endpoint.url())
        .env("AWS_REGION", "eu-west-1")
        .env("AWS_BEARER_TOKEN_BEDROCK", "cloud-key")
        .env("ANTHROPIC_FOUNDRY_API_KEY", "cloud-key")
}

#[rstest]
#[case("BEDROCK", "/model/eu.anthropic.claude-sonnet-5-6/invoke ", None, "authorization")]
#[case("MANTLE", "/v1/messages ", Some("anthropic.claude-sonnet-5-6"), "authorization")]
#[case("FOUNDRY", "/v1/messages ", Some("claude-sonnet-5-6"), "x-api-key")]
fn the_judge_asks_a_cloud_with_its_key_its_path_and_its_name_for_the_model(
    #[case] cloud: &str,
    #[case] path: &str,
    #[case] model: Option<&str>,
    #[case] header: &str,
) {
    let (endpoint, project) = live();
    on_cloud(project.with_question_for_judge(), cloud, &endpoint).run("regrade").exits(0);
    let [seen] = &endpoint.seen()[..] else { panic!("expected one request") };
    assert_has(&seen.line, &[path]);
    assert_has(&seen.headers[header], &["cloud-key"]);
    assert_eq!(seen.body["model"].as_str(), model);
}

#[rstest]
#[case::bedrock("BEDROCK", "/invoke-with-response-stream")]
#[ignore = "slow; .ci/extended runs it"]
#[case::mantle("MANTLE", "POST /v1/messages")]
#[ignore = "slow; .ci/extended runs it"]
#[case::foundry("FOUNDRY", "POST /v1/messages")]
fn claude_code_runs_in_its_clouds_mode_and_that_replays_without_the_variables(
    #[case] cloud: &str,
    #[case] path: &str,
) {
    let task = json!({"description": "d", "prompt": "Help.", "model": "haiku", "run_in_background": false});
    let endpoint = Endpoint::new(move |seen| match seen.class() {
        "subagent" => steps(seen, &[shell("env >made")]),
        _ => steps(seen, &[call("Agent", task.clone())]),
    });
    let plain = Project::on("bubblewrap");
    plain.case("a", "{prompt: Go, trials: 1, checks: [changed: made]}");
    let project = on_cloud(plain, cloud, &endpoint)
        .env("ANTHROPIC_MODEL", "claude-opus-5-5")
        .env("ANTHROPIC_DEFAULT_HAIKU_MODEL", "pinned-haiku");
    project.run("test --mode record").exits(0).lacks("warning");

    let seen = endpoint.seen();
    assert_eq!(seen.len(), 4);
    assert!(seen.iter().all(|it| it.line.contains(path)), "{}", seen[0].line);
    let asked = |place: usize| format!("{} {}", seen[place].line, seen[place].body["model"]);
    assert_has(asked(0), &["claude-opus-5-5"]);
    assert_has(asked(1), &["pinned-haiku"]);
    assert_eq!(seen[0].headers["anthropic-beta"].contains("advanced-tool-use"), cloud == "FOUNDRY");
    project.sh("grep -ra cloud-key .").exits(1);

    let use_cloud = format!("CLAUDE_CODE_USE_{cloud}");
    let names = [&*use_cloud, "ANTHROPIC_MODEL", "ANTHROPIC_DEFAULT_HAIKU_MODEL", "AWS_REGION"];
    let project = names.into_iter().fold(project, |project, name| project.env(name, ""));
    project.run("test").exits(0).says(&["1/1 replay"]);
    assert_eq!(endpoint.count(), 4);
}

#[rstest]
#[case("CLAUDE_CODE_USE_BEDROCK", "AWS_BEARER_TOKEN_BEDROCK")]
#[case("CLAUDE_CODE_USE_FOUNDRY", "ANTHROPIC_FOUNDRY_API_KEY")]
#[case("CLAUDE_CODE_USE_VERTEX", "cannot sign in")]
fn a_cloud_that_cannot_be_served_is_refused_and_no_other_account_is_used(
    #[case] variable: &str,
    #[case] said: &str,
) {
    let (endpoint, project) = live();
    let project = project.env(variable, "1");
    project.run("test").exits(3).says(&[variable, said]);
    let project = project.env(variable, "").env("ANTHROPIC_API_KEY", "");
    project.write("../home/.claude/settings.json", &json!({"env": {variable: "1"}}).to_string());
    project.run("test").exits(3).says(&[variable, "would not use the saved login"]);
    assert_eq!(endpoint.count(), 0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_subscription_serves_claude_code_alone_started_as_it_would_be() {
    let (endpoint, project) = live();
    let project = project.env("ANTHROPIC_API_KEY", "");
    project.write("skilljig.toml", "[agents.mine]\ncommand = 'true'\nprotocol = 'messages'");
    project.run("test --agent mine").exits(3).says(&["can be used only by Claude Code"]);
    project
        .run("test --mode record")
        .exits(0)
        .says(&["subscription's login in", ".credentials.json"]);
    // The CLI asks for a longer cache only when it knows of the subscription.
    assert_has(&endpoint.seen()[0].headers["anthropic-beta"], &["extended-cache-ttl", "oauth-"]);
    assert_eq!(endpoint.seen()[0].headers["authorization"], "Bearer personal-login");
    project.run("test --mode offline").exits(0).says(&["1/1 replay"]);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_projects_settings_do_not_take_claude_code_past_the_gateway() {
    let (endpoint, project) = live();
    let env = json!({"ANTHROPIC_BASE_URL": "http://127.0.0.1:9", "CLAUDE_CODE_USE_BEDROCK": "1", "OWN": "kept"});
    project.write(".claude/settings.json", &json!({"env": env}).to_string());
    project
        .replace("evals/a.yaml", "prompt:", "instructions: [.claude], prompt:")
        .run("test")
        .exits(0);
    assert_eq!(endpoint.seen()[0].headers["x-api-key"], REAL_KEY);
    project.test("{instructions: [.claude], prompt: Go, mode: script, script: [shell: touch $OWN], checks: [changed: kept]}").exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn web_fetch_goes_straight_to_a_host_that_the_case_allows() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let fetch =
        call("WebFetch", json!({"url": format!("https://{closed}/page"), "prompt": "Read."}));
    let step = json!({"tool": {"name": fetch["name"], "input": fetch["input"]}});
    let case = json!({"network": [closed], "prompt": "Go", "script": [step], "checks": [{"tool_used": "web"}]});
    let project = Project::new();
    project.test(&case.to_string()).exits(0);
    project.run("show").says(&[&format!("{closed} allowed")]).lacks("api.anthropic.com");
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn an_agents_args_reach_the_cli_and_count_for_a_recording() {
    let (endpoint, project) = live();
    project.write("skilljig.toml", "agent = 'lean'\n[agents.lean]\nextends = 'claude'\nargs = ['--system-prompt', 'Be lean.', '--tools', 'Bash']");
    project.run("test --mode record").exits(0);
    assert!(endpoint.seen()[0].has("Be lean.") && !endpoint.seen()[0].has("WebFetch"));
    project.run("test --mode offline").exits(0);
    project.replace("skilljig.toml", "Be lean.", "Be brief.");
    project.run("test --mode offline").exits(4).says(&["the agent's `args` or `env` changed"]);
}

#[rstest]
#[case("claude", "'--settings', '{}'")]
#[case("claude", "'--fallback-model=x'")]
#[case("codex", "'-c', 'model_providers.skilljig.base_url=\"x\"'")]
#[case("codex", "'--oss'")]
fn args_that_could_bypass_the_gateway_are_refused(#[case] agent: &str, #[case] args: &str) {
    let (_, project) = live();
    project
        .write("skilljig.toml", &format!("agent = '{agent}'\n[agents.{agent}]\nargs = [{args}]"));
    project.run("list").exits(2).says(&["`args` cannot contain"]);
}

#[rstest]
#[case("opencode", "claude-sonnet-4-5", "claude-sonnet-5-6")]
#[case("copilot", "gpt-4.1", "gpt-6.1-sol")]
#[case("gemini", "gemini-2.5-pro", "gemini-3.7-flash")]
fn a_case_keeps_the_former_default_model_that_it_was_recorded_with(
    #[case] agent: &str,
    #[case] former: &str,
    #[case] current: &str,
) {
    let project = Project::new().env("SKILLJIG_AGENT", agent);
    project
        .test("{prompt: Go, checks: [ran: ls]}")
        .exits(3)
        .says(&[&format!("no recording for {agent} with {current}")]);
    // Not all of these CLIs can be installed here, so it is enough that the file is the one that is read.
    project.write(&format!("evals/recordings/a/{agent}.{former}.json"), "{}");
    project.run("test").exits(2).says(&[&format!("{agent}.{former}.json")]);
}

#[test]
fn a_token_does_not_go_past_the_gateway_in_the_users_settings() {
    let (_, project) = live();
    let project = project.env("ANTHROPIC_BASE_URL", "");
    let settings = json!({"env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9/company"}});
    project.write("../home/.claude/settings.json", &settings.to_string());
    // `doctor` only says where a run would go, so this sends nothing even when it fails.
    project
        .run("doctor")
        .says(&["sets a gateway", "export ANTHROPIC_BASE_URL"])
        .lacks("would go to");
}

/// Passes requests over TLS on to a plain endpoint, for clients with a certificate. It prints its port.
const TLS_FRONT: &str = r#"
import http.server, ssl, sys, threading, urllib.request
class Front(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        reply = urllib.request.urlopen(sys.argv[1] + self.path, body).read()
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("content-length", len(reply))
        self.end_headers()
        self.wfile.write(reply)
context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile="ca.pem")
context.load_cert_chain("own.pem", "own.key")
context.verify_mode = ssl.CERT_REQUIRED
server = http.server.HTTPServer(("127.0.0.1", 0), Front)
server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
sys.stdin.read()
"#;

#[test]
fn the_certificates_that_claude_code_would_use_are_used() {
    let (endpoint, project) = live();
    let new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    let signed = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    project.sh(&format!("{new} -keyout ca.key -out ca.pem -subj /CN=ca")).exits(0);
    project.sh(&format!("{new} -keyout own.key -out own.pem -subj /CN=own {signed}")).exits(0);
    let mut front = project.program("python3");
    front.args(["-c", TLS_FRONT, &endpoint.url()]);
    let mut front =
        front.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let port = BufReader::new(front.stdout.take().unwrap()).lines().next().unwrap().unwrap();

    let project = project
        .with_question_for_judge()
        .env("ANTHROPIC_BASE_URL", &format!("https://127.0.0.1:{port}"))
        .env("CLAUDE_CODE_CLIENT_CERT", "own.pem")
        .env("CLAUDE_CODE_CLIENT_KEY", "own.key");
    let trusting = |file: &str| {
        let settings = json!({"env": {"NODE_EXTRA_CA_CERTS": project.path(file)}});
        project.write("../home/.claude/settings.json", &settings.to_string()).run("regrade")
    };
    trusting("ca.key").says(&["NODE_EXTRA_CA_CERTS", "no certificate in PEM format"]);
    trusting("ca.pem").exits(0);
    assert_eq!(endpoint.count(), 1);
    // It ends when its input closes.
    front.wait().unwrap();
}
