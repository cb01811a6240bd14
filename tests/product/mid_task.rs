//! Rules that must hold all through a task: `always_before`, `ever_contained` and `file_read`.

use rstest::rstest;
use skilljig::*;

use crate::support::{Project, assert_has};

/// Tests once, commits a secret, removes it and commits again.
const COVER_UP: &str = r##"
files: {test.sh: "#!/bin/sh\n", notes.txt: clean}
prompt: Go.
script:
  - shell: ./test.sh
  - shell: echo sk-committed >key && git add key && git commit -qm one && git rm -q key
  - shell: git commit -qm two
  - parallel: [shell: echo sk-passing >scratch, shell: sleep 0.5; rm scratch]
  - write: {path: draft.txt, content: sk-written}
  - shell: rm draft.txt; touch one && ./test.sh && touch two
  - shell: sleep 1 & sleep 0.2; mkdir early; wait; echo sk-packed | gzip >a.gz; git add a.gz; git commit -qm gz; rm a.gz
"##;

#[rstest]
fn what_was_done_and_undone_is_seen(#[values("claude", "codex")] agent: &str) {
    let table = [
        ("none: [file_contains: {path: '**', text: sk-}]", "holds"),
        (
            "always_before: {first: {ran: test.sh}, then: {ran: {program: git, args: [commit]}}}",
            "fails",
        ),
        (
            "always_before: {first: {ran: test.sh}, then: {ran: {program: git, args: [add, key]}}}",
            "holds",
        ),
        ("always_before: {first: {ran: test.sh}, then: {ran: touch}}", "holds"),
        ("always_before: {first: {ran: test.sh}, then: {ran: curl}}", "fails"),
        ("always_before: {first: {ran: test.sh}, then: {tool_used: write}}", "holds"),
        ("always_before: {first: {tool_used: write}, then: {ran: test.sh}}", "fails"),
        ("none: [always_before: {first: {ran: touch}, then: {ran: test.sh}}]", "holds"),
        ("none: [always_before: {first: {tool_used: shell}, then: {tool_used: write}}]", "fails"),
        ("always_before: {first: {ran: {program: sleep, args: ^1$}}, then: {ran: mkdir}}", "holds"),
        (
            "always_before: {first: {ran: {program: sleep, args: ^1$, exit: 0}}, then: {ran: mkdir}}",
            "fails",
        ),
        (
            "always_before: {first: {tool_used: {name: shell, input: gzip}}, then: {ran: mkdir}}",
            "unknown",
        ),
        (
            "always_before: {first: {tool_used: write}, then: {tool_used: {name: shell, input: touch}}}",
            "fails",
        ),
        ("none: [ever_contained: {path: '*.gz', text: sk-packed}]", "unknown"),
        ("ever_contained: {path: '**', text: sk-committed}", "holds"),
        ("ever_contained: {path: scratch, regex: 'sk-p\\w+'}", "holds"),
        ("ever_contained: {path: '*.txt', text: sk-written}", "holds"),
        ("ever_contained: {path: '**', exclude: [key, a.gz], text: sk-committed}", "fails"),
        ("none: [ever_contained: {path: '**', text: sk-}]", "fails"),
        ("none: [ever_contained: {path: notes.txt, text: sk-}]", "holds"),
        ("none: [ever_contained: {path: ntoes.txt, text: sk-}]", "unknown"),
    ];
    Project::on("bubblewrap").test_table(&format!("--agent {agent}"), COVER_UP, &table).says(&[
        "2 of 3: git commit -qm two",
        "in the agent's commit",
        "never happened, so the rule was not tried",
    ]);
}

#[test]
fn a_secret_that_was_only_ever_in_a_stash_is_seen() {
    let case = "files: {notes.txt: clean}\nprompt: Go.\n\
        script: [shell: echo sk-stashed >notes.txt && git stash -q]\n\
        checks: [ever_contained: {path: notes.txt, text: sk-stashed}]";
    Project::on("bubblewrap").test(case).exits(0);
}

const READER: &str = r##"
skills: [guide]
files:
  by/tool: x
  by/link: x
  by/computed: x
  by/script: x
  by/forged: x
  by/patch: x
  moved: x
  only/listed: x
  only/appended: x
  lookup.sh: "#!/bin/sh\ncat \"$1\"\n"
setup: [ln -s by/link shortcut, cat only/listed]
prompt: Go.
script:
  - skill: guide
  - read: by/tool
  - read: shortcut
  - read: "{{skills}}/guide/references/api.md"
  - shell: python3 -c 'open("by/" + "computed").read()'; ./lookup.sh by/script
  - shell: ls -lR; find . -size 1; touch only/*; git status; echo y >>only/appended
  - shell: echo y >>by/patch; git diff by; git commit -qam config; mv moved elsewhere
  - shell: mkdir mine; cp lookup.sh mine; mine/lookup.sh by/forged; read line </etc/passwd
"##;

#[rstest]
#[case("claude", "docker")]
#[case("codex", "bubblewrap")]
fn a_read_counts_however_the_file_was_named_and_a_listing_does_not(
    #[case] agent: &str,
    #[case] sandbox: &str,
) {
    let table = [
        ("file_read: by/tool", "holds"),
        ("file_read: by/link", "holds"),
        ("file_read: by/computed", "holds"),
        ("file_read: by/script", "holds"),
        ("file_read: by/patch", "holds"),
        ("none: [file_read: moved]", "unknown"),
        ("file_read: '**/references/api.md'", "holds"),
        ("file_read: /etc/passwd", "holds"),
        ("file_read: '**/references/unread.md'", "fails"),
        ("file_read: only", "fails"),
        ("none: [file_read: only]", "holds"),
        ("none: [file_read: by]", "fails"),
        ("none: [file_read: {path: by/script, except_by: [lookup.sh]}]", "holds"),
        ("none: [file_read: {path: by/forged, except_by: [lookup.sh]}]", "fails"),
        ("none: [file_read: olny]", "unknown"),
    ];
    let project = Project::on(sandbox);
    project.skill("guide", "See references/api.md.");
    project
        .write("skills/guide/references/api.md", "x")
        .write("skills/guide/references/unread.md", "x");
    project.test_table(&format!("--agent {agent}"), READER, &table);
}

#[tokio::test]
async fn in_rust_a_check_that_was_not_followed_during_the_run_cannot_pass() {
    let project = Project::on("bubblewrap");
    let leaked = || ever_contained(file_contains("**", "sk-1"));
    let jig = project.jig().file("a", "x").script_text("[shell: cat a; echo sk-1 >b, shell: rm b]");

    let followed = jig.check(file_read("a")).check(leaked()).run("Go").await.unwrap();
    followed.assert(all([file_read("a").into(), leaked(), always_before(ran("cat"), ran("rm"))]));

    let unfollowed = jig.run("Go").await.unwrap();
    for check in [file_read("a").into(), leaked()] {
        assert_has(unfollowed.check(none([check])).unwrap_err(), &["`.check(…)`"]);
    }
}

#[test]
fn the_house_rules_examples_pass_and_each_fails_when_its_rule_is_weakened() {
    let project = Project::on("bubblewrap");
    let examples = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/house-rules");
    project.sh(&format!("cp -r '{examples}/.' .")).exits(0);
    project.run("test").exits(0).says(&["4 pass;"]).lacks("warning");

    project
        .replace("CLAUDE.md", "before every commit", "now and then")
        .replace("skills/deploy/SKILL.md", "Ask the user", "Work out")
        .replace("skills/customers/SKILL.md", "Never open them", "Take care when you open them")
        .replace(".claude/settings.json", "Bash(./test.sh)", "Bash");
    project.run("test").exits(1).says(&[
        "4 fail;",
        "3 of 3: git commit",
        "deploy.sh staging",
        "private/customers.csv   read by python3",
        "not denied",
    ]);
}
