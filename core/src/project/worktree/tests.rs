use std::fs;
use std::path::Path;
use std::process::Command;

use proptest::prelude::*;
use rstest::rstest;
use tempfile::TempDir;

use crate::input::bundle::Bundle;
use crate::project::Project;

const START: &str = r"
git init -q .; git config user.name a; git config user.email a@example.invalid
mkdir -p skills/s; printf -- '---\ndescription: D.\n---\n' >skills/s/SKILL.md
";

fn shell(folder: &Path, script: &str) -> String {
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).current_dir(folder).env_clear().env("PATH", env!("PATH"));
    let output = shell.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// A repository with the skill `s`, after `script`.
fn repository(script: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    shell(folder.path(), &format!("{START}{script}"));
    folder
}

fn skill_in(root: &Path) -> Bundle {
    Project::at(root).unwrap().skill("s").unwrap().files
}

#[rstest]
#[case::by_the_root("echo .env >.gitignore; touch skills/s/.env", "")]
#[case::by_the_clone("echo .env >.git/info/exclude; touch skills/s/.env", "")]
#[case::by_the_user("echo .env >mine; git config core.excludesFile mine; touch skills/s/.env", "")]
#[case::saved_on_windows(r"printf '\357\273\277.env\r\n' >.gitignore; touch skills/s/.env", "")]
#[case::a_link_to_one("echo /.env >.gitignore; touch .env; ln -s ../../.env skills/s/conf", "")]
#[case::a_broken_link("echo .env >.gitignore; ln -s /nowhere skills/s/.env", "")]
#[case::in_a_nested_repository(
    "cd skills/s; git init -q; echo key >.git/info/exclude; touch key",
    ""
)]
#[case::tracked_anyway(
    "echo '*.log' >.gitignore; cd skills/s; touch a.log b.log; git add -f a.log",
    "a.log"
)]
#[case::named_though_ignored(
    r"printf 's/\n.env\n' >.gitignore; touch skills/s/.env skills/s/a",
    "a"
)]
#[case::named_though_all_is_ignored("echo 'skills/s/*' >.gitignore; touch skills/s/a", "a")]
#[case::named_though_a_later_rule_hides_all(
    r"printf '.env\nskills/**\n' >.gitignore; touch skills/s/.env skills/s/a",
    "a"
)]
#[case::named_though_two_rules_hide_it(
    r"printf '.env\n**/s/*\nskills/**\n' >.gitignore; touch skills/s/.env skills/s/a",
    "a"
)]
#[case::only_what_was_added("echo '*' >.gitignore; git add -f skills; touch skills/s/key", "")]
#[case::outside_git("echo a >.gitignore; touch skills/s/a; rm -rf .git", "a")]
fn a_skill_lacks_what_git_ignores(#[case] script: &str, #[case] other_file: &str) {
    let files = skill_in(repository(script).path());
    assert_eq!(String::from_iter(files.paths().filter(|it| *it != "SKILL.md")), other_file);
    assert!(files.get("SKILL.md").is_some());
}

#[cfg(feature = "cli")]
#[rstest]
#[case::in_the_project("app/.env", true)]
#[case::above_the_project(".env", true)]
#[case::in_an_ignored_folder("app/private/prod.env", true)]
#[case::of_an_installed_package("app/private/package/.env", false)]
fn the_values_of_an_ignored_environment_file_are_secrets(#[case] file: &str, #[case] found: bool) {
    let folder = repository(&format!(
        r"mkdir -p app/private/package; touch app/skilljig.toml
        printf '.env\nprivate/\n' >.gitignore; echo SMTP=Dd81kQm4Lp03 >{file}"
    ));
    let secrets = Project::at(&folder.path().join("app")).unwrap().secrets_of_env_files();
    assert_eq!(secrets.values().any(|value| value == "Dd81kQm4Lp03"), found);
}

#[test]
fn an_ignored_file_is_read_only_by_its_own_name() {
    let folder = repository("echo .env >.gitignore; mkdir conf; echo key >conf/.env");
    let project = Project::at(folder.path()).unwrap();
    assert_eq!(project.bundle("conf/.env").unwrap().get("").unwrap().content(), b"key\n");
    assert!(project.bundle("conf").unwrap_err().to_string().contains("git ignores"));
}

#[test]
fn a_build_context_lacks_what_git_ignores() {
    let folder =
        repository("echo .env >.gitignore; mkdir image; touch image/Dockerfile image/.env");
    let project = Project::at(folder.path()).unwrap();
    let dockerfile = project.dockerfile_in(&project.root.join("image"), "Dockerfile").unwrap();
    assert_eq!(Vec::from_iter(dockerfile.context.paths()), ["Dockerfile"]);
}

#[test]
fn an_ignored_skill_is_found_by_its_name_and_is_not_among_the_projects() {
    let folder = repository("echo own/ >.gitignore; mkdir skills/own; cp -r skills/s skills/own/t");
    let project = Project::at(folder.path()).unwrap();
    assert_eq!(Vec::from_iter(project.skill_folders_by_name().into_keys()), ["s"]);
    assert_eq!(project.usual_skill_folders().len(), 1);
    assert_eq!(project.skill("t").unwrap().name, "t");
}

#[test]
fn a_skill_behind_an_ignored_link_is_not_among_the_projects() {
    let folder =
        repository("cp -r skills/s own; ln -s ../own skills/t; echo /skills/t >.gitignore");
    let project = Project::at(folder.path()).unwrap();
    assert_eq!(project.usual_skill_folders(), [project.root.join("skills/s")]);
}

#[test]
fn a_project_in_a_folder_that_is_ignored_keeps_its_skills() {
    let folder = repository("echo '*' >.gitignore; mkdir inner; mv skills inner");
    let project = Project::at(&folder.path().join("inner")).unwrap();
    assert_eq!(project.skill_folders().len(), 1);
}

#[test]
fn a_file_that_appears_after_the_first_reading_is_left_out_too() {
    let folder = repository("echo .env >.gitignore");
    let project = Project::at(folder.path()).unwrap();
    let before = project.skill("s").unwrap().files.hash();
    fs::write(folder.path().join("skills/s/.env"), "key").unwrap();
    assert_eq!(project.skill("s").unwrap().files.hash(), before);
}

#[rstest]
#[case::autocrlf("git clone -q -c core.autocrlf=true . other")]
#[case::crlf_for_text("git clone -q -c core.eol=crlf . other")]
#[case::without_modes(
    "git clone -q . other; cd other; git config core.fileMode false; chmod -R 777 *"
)]
#[case::modes_lost(
    "git clone -q . other; cd other; git config core.fileMode false; chmod -x skills/s/run"
)]
fn another_checkout_gives_the_same_files_as_a_clean_one(#[case] clone: &str) {
    let folder = repository(&format!(
        r"cd skills/s
        printf 'caf\351\n' >latin.txt; printf 'a\r\n' >meant.csv; printf 'a\0\r\n' >binary
        echo a >run; chmod +x run; echo a >win.bat
        printf '*.bat eol=crlf\n*.txt text\n' >.gitattributes
        cd ../..; cp -r skills/s src; rm src/SKILL.md
        git add -A; git commit -qm Start; git clone -q . clean; {clone}"
    ));
    let [clean, other] = ["clean", "other"].map(|name| {
        let project = Project::at(&folder.path().join(name)).unwrap();
        [
            project.skill("s").unwrap().files.exact_hash(),
            project.bundle("src").unwrap().exact_hash(),
            project.own_scaffold(&[]).unwrap().exact_hash,
            project.own_scaffold_at("HEAD", &[]).unwrap().exact_hash,
        ]
    });
    assert_eq!(clean, other);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, ..crate::seeded() })]

    #[test]
    fn a_folder_has_the_files_that_git_would_add(
        paths in prop::collection::btree_set(r"(a/|b/|\{a\}/){0,2}(x|y\.log|\.env)", 1..8),
        rules in prop::array::uniform2(r"(!?/?(\*\*/|a/|b/)?(a|b|x|\*|\*\.log|\.env|\{a\})/?\n){0,4}"),
    ) {
        let folder = repository("");
        let root = folder.path().join("files");
        for path in paths.iter().map(|path| root.join(path)) {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        fs::create_dir_all(root.join("a")).unwrap();
        fs::write(root.join(".gitignore"), &rules[0]).unwrap();
        fs::write(root.join("a/.gitignore"), &rules[1]).unwrap();
        let by_git = shell(&root, "git add . && git ls-files && git read-tree --empty");
        let files = Project::at(folder.path()).unwrap().bundle("files").unwrap_or_default();
        prop_assert_eq!(Vec::from_iter(files.paths()), Vec::from_iter(by_git.lines()));
    }
}
