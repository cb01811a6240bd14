//! The HTML page, and what an agent wrote in every kind of report.

use serde_json::json;

use crate::support::{Project, assert_has};

const HOSTILE: &str = "</pre><script>document.title='owned'</script><img src=x onerror=alert(1)>\n\
    ::error::forged\n##[group]x\n]]>\u{1b}[2J [link](http://example.invalid) |\n```";

fn add_hostile_case(project: &Project) {
    let script = json!([{"write": {"path": "<b>.txt", "content": HOSTILE}}, {"say": HOSTILE}]);
    let no_xml = r"printf 'a\xef\xbf\xbf\xef\xbf\xbe\x00\x01\xff\xed\xa0\x80]]>&b'; false";
    let checks =
        json!([{"contains": "absent"}, {"command": "cat '<b>.txt'; false"}, {"command": no_xml}]);
    project
        .case("hostile", &json!({"prompt": "Go", "script": script, "checks": checks}).to_string());
}

#[test]
fn what_an_agent_wrote_stays_text_everywhere() {
    let project = Project::on("bubblewrap")
        .env("GITHUB_ACTIONS", "true")
        .env("GITHUB_STEP_SUMMARY", "summary.md");
    add_hostile_case(&project);
    project.sh("echo old >real.xml; ln -s real.xml junit.xml").exits(0);
    let printed = project.run("test --html page.html --junit junit.xml").exits(1).text()
        + &project.run("show").text();

    let commands =
        Vec::from_iter(printed.lines().filter(|line| line.trim_start().starts_with("::")));
    assert!(
        matches!(commands[..], [ours] if ours.starts_with("::error file=evals/hostile.yaml")),
        "{printed}"
    );
    assert!(!printed.contains("##[") && !printed.contains('\u{1b}'));
    for file in ["page.html", "junit.xml"] {
        let text = project.read(file);
        assert!(
            text.contains("&lt;script&gt;document")
                && !text.contains("<img")
                && !text.contains('\u{1b}')
        );
    }
    project.sh("python3 -c 'import xml.dom.minidom as it; it.parse(\"real.xml\")'").exits(0);
    let summary = project.read("summary.md");
    let mut quoting =
        summary.lines().filter(|line| line.contains("<img") || line.contains("[link]")).peekable();
    assert!(quoting.peek().is_some() && quoting.all(|line| line.starts_with("    ")), "{summary}");
}

#[test]
fn a_report_has_the_last_run_even_after_its_folder_was_moved() {
    let project = Project::new();
    project.run("report").exits(2).says(&["there is no saved run"]);
    let project = project.with_saved_trial();
    project.run("report").exits(0).says(&[".skilljig/report.html"]);
    assert_has(
        project.read(".skilljig/report.html"),
        &["Tool timeline", "+bonjour", "Pass rate over 1 run"],
    );
    project.sh("mv .skilljig/runs/* moved").exits(0);
    project.run("report moved --html page.html").exits(0);
    assert_has(project.read("page.html"), &["+bonjour"]);
    project.run("report evals/greets.yaml").exits(2).says(&["give the folder of a finished run"]);
}

#[test]
fn a_report_opens_on_each_subject_with_its_pin_its_cases_and_their_history() {
    let project = Project::new().with_stored("v1");
    project.skill("lonely", "Body.").case("other", "{id: <i>, prompt: Go, checks: [ran: ls]}");
    project.run("report --html page.html").exits(0);
    let page = project.read("page.html");
    let suite = page.split("<section>").nth(1).unwrap();
    let parts = [
        "1 pinned, 1 unpinned",
        "no case covers it",
        "<td>greets</td>",
        "100% (1/1)",
        "Pass rate over 1 run",
    ];
    assert_has(suite, &parts);
    assert_has(suite, &["Cases that test no skill, plugin or configuration", "&lt;i&gt;"]);

    project.case("broken", "promt: Go").run("report --html page.html").exits(0);
    assert_has(project.read("page.html"), &["the suite cannot be shown", "Tool timeline"]);
}

#[test]
#[ignore = "needs Chromium; .ci/extended provides it"]
fn the_page_works_in_a_browser() {
    let project = Project::on("bubblewrap");
    let skill = "skills/weather-api-security/SKILL.md";
    project.with_examples().run("bless weather-api-security").exits(0);
    project.run("mutate weather-api-security").exits(0);
    project.run("compare --without weather-api-security --tag restrictions").exits(0);
    project.run("test").exits(0);
    project.replace(skill, "Never write", "Avoid writing");
    add_hostile_case(&project);
    for _ in 0..3 {
        project.run("test --tag restrictions").exits(1);
    }
    project.run("test").exits(1);
    project.run("report --html page.html").exits(0);

    let [python, browser] =
        ["BROWSER_PYTHON", "BROWSER"].map(|name| std::env::var(name).expect(name));
    let (script, shots) = (
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/page_in_browser.py"),
        env!("CARGO_TARGET_TMPDIR"),
    );
    project.sh(&format!("'{python}' '{script}' '{browser}' page.html '{shots}'")).exits(0);
}

#[test]
fn a_report_goes_through_links_and_pipes_and_keeps_a_files_mode() {
    let project = Project::new().with_saved_trial();
    let script = r#"
        echo old >real.html; ln -s real.html link.html; $SKILLJIG report --html link.html
        test -L link.html; grep -q DOCTYPE real.html
        touch private.html; chmod 600 private.html; $SKILLJIG report --html private.html
        test "$(stat -c %a private.html)" = 600
        mkfifo pipe; timeout 60 cat pipe >piped.html & $SKILLJIG report --html pipe; wait
        test -p pipe; grep -q DOCTYPE piped.html
        ln -s /dev/stdout out; { echo first; $SKILLJIG report --html out; } >log
        grep -q DOCTYPE log; test "$(head -1 log)" = first
    "#;
    project.sh(script).exits(0);
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn reports_on_a_large_run_stay_small_have_failures_first_and_say_what_is_left_out() {
    let project = Project::on("bubblewrap").env("GITHUB_STEP_SUMMARY", "summary.md");
    project.case("a", "{prompt: Go, script: [shell: seq 20000 >made], checks: [changed: made]}");
    let mut results = project.run("test --shard 1/1 --json").exits(0).json();
    let case = results["cases"][0].take();
    let dir = case["trials"][0]["dir"].as_str().unwrap();
    project
        .sh(&format!("for n in $(seq 4000); do ln -s '{dir}' t$n; done; rm summary.md"))
        .exits(0);
    let mut cases = vec![case.clone(); 4000];
    for (number, case) in (1..).zip(&mut cases) {
        case["id"] = format!("case-{number}").into();
        case["trials"][0]["dir"] = project.path(&format!("t{number}")).to_str().into();
    }
    cases[3999]["verdict"] = "fail".into();
    cases[3999]["trials"][0]["outcome"] = "fail".into();
    results["cases"] = cases.into();
    project.write("run.json", &results.to_string()).run("merge run.json --html page.html").exits(1);

    let [page, summary] = ["page.html", "summary.md"].map(|file| project.read(file));
    assert!(page.len() < 20 << 20 && summary.len() < 500_000);
    for (report, statement) in [(&page, "leaves out the details of"), (&summary, "more cases")] {
        assert!(report.find("case-4000").unwrap() < report.find("case-1").unwrap());
        assert!(report.contains(statement));
    }
    assert!(!page.contains("/t4000<") && page.contains("/t3999<"));
}
