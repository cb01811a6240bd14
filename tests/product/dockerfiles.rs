//! A scaffold's own Dockerfile.

use rstest::rstest;

use crate::support::{Project, image_with_python};

const CASE: &str = "{scaffold: app, prompt: Go, script: [shell: ls], checks: [ran: ls]}";

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_dockerfile_builds_as_docker_would_and_the_agent_works_in_its_folder() {
    let project = Project::new();
    let dockerfile = format!(
        r#"ARG BASE=wrong
FROM ${{BASE}} AS first
ARG WORD=wrong
RUN --mount=type=cache,target=/cache echo "$WORD" >/word
FROM {} AS second
RUN useradd --create-home dev && echo mine >/home/dev/own
WORKDIR /usr/src/my.app
COPY --from=first /word /word
COPY . .
RUN ls >/copied && echo built >>notes.txt
ENV FROM_IMAGE=yes
USER dev
ENTRYPOINT ["false"]
CMD ["false"]
FROM second AS never
RUN false
"#,
        image_with_python()
    );
    let settings = format!(
        "dockerfile = 'Dockerfile'\ntarget = 'second'\nuser = 'dev'\nworkdir = '/usr/src/my.app'\n\
         build_args = {{BASE = '{}', WORD = 'given'}}",
        image_with_python()
    );
    project
        .skill("s", "Body.")
        .write("scaffolds/app/Dockerfile", &dockerfile)
        .write("scaffolds/app/.dockerignore", "*.md\nDockerfile\n.dockerignore\n")
        .write("scaffolds/app/scaffold.toml", &settings)
        .write("scaffolds/app/notes.txt", "first\n")
        .write("scaffolds/app/README.md", "For the agent.\n");
    let case = r#"
scaffold: app
skills: [s]
prompt: Go
script: [skill: s, shell: 'echo $(whoami) $PWD $FROM_IMAGE $(cat /word ~/own /copied notes.txt) >seen']
checks:
  - skill_used: s
  - only_changed: [seen]
  - file_exists: README.md
  - none: [file_exists: .skilljig.Dockerfile]
  - file_contains: {path: seen, text: "dev /usr/src/my.app yes given mine notes.txt first built\n"}
"#;
    project.case("a", case).run("test --agent claude --agent codex").exits(0).lacks("warning");
    assert!(project.run("test").exits(0).built("").is_empty());
}

#[test]
#[ignore = "slow; .ci/extended runs it"]
fn a_dockerfile_of_the_project_cannot_copy_cases_or_skills() {
    let project = Project::new();
    project
        .skill("s", "THE-SKILL")
        .write("main.py", "")
        .write("graders/answer", "")
        .write("Dockerfile", &format!("FROM {}\nCOPY . /src\n", image_with_python()))
        .write("scaffold.toml", "dockerfile = 'Dockerfile'")
        .write("scaffolds/app/scaffold.toml", "dockerfile = '../../Dockerfile'");
    let rest = "grader_files: [graders], prompt: Go, script: [shell: touch x], checks: [changed: x, \
                command: 'test -f /src/main.py && ! ls /src/evals && ! ls /src/graders && ! grep -r THE-SKILL /src']";
    project.case("own", &format!("{{scaffold: ., {rest}}}"));
    project.case("named", &format!("{{scaffold: app, {rest}}}")).commit();
    project.run("test").exits(0).says(&["2 pass"]);
}

#[rstest]
#[case::a_volume("FROM IMAGE\nVOLUME /workspace/data", &["`VOLUME /workspace/data`", "set `target`"])]
#[case::a_step("FROM IMAGE\nRUN echo no such crate; exit 3", &["building scaffolds/app/Dockerfile failed", "no such crate", "3", "docker build"])]
#[case::a_typo("FROM IMAGE\nRNU true", &["line 2", "RNU"])]
#[case::a_missing_file("FROM IMAGE\nCOPY absent.txt /", &["absent.txt", "not found"])]
#[ignore = "slow; .ci/extended runs it"]
fn a_dockerfile_that_fails_gives_the_cause(#[case] dockerfile: &str, #[case] parts: &[&str]) {
    let project = Project::new();
    project
        .write("scaffolds/app/Dockerfile", &dockerfile.replace("IMAGE", image_with_python()))
        .write("scaffolds/app/scaffold.toml", "dockerfile = 'Dockerfile'");
    project.test(CASE).exits(3).says(parts);
}

#[test]
fn a_dockerfile_that_is_not_built_or_works_elsewhere_is_pointed_out() {
    let project = Project::new();
    project.case("a", CASE).write("scaffolds/app/Dockerfile", "FROM x\nWORKDIR /app\n");
    project.run("list").exits(0).says(&["Dockerfile is not built", "dockerfile = \"Dockerfile\""]);
    let with =
        |settings| project.write("scaffolds/app/scaffold.toml", settings).run("list").exits(0);
    with("dockerfile = false").lacks("Dockerfile");
    with("dockerfile = 'Dockerfile'").says(&["workdir = \"/app\""]);
    with("dockerfile = 'Dockerfile'\nworkdir = '/workspace'").lacks("Dockerfile");
}
