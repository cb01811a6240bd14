//! `--help`: the commands by what the user is doing, each with its common flags and an example.

use std::fmt::Write;

use clap::CommandFactory;

use super::args::Cli;

struct Entry {
    /// Its first word is the command's name.
    example: &'static str,
    /// These are listed first, in this order, and the others apart. If empty, all are common.
    common_flags: &'static [&'static str],
}

impl Entry {
    fn name(&self) -> &'static str {
        self.example.split(' ').next().unwrap_or_default()
    }
}

const fn entry(example: &'static str, common_flags: &'static [&'static str]) -> Entry {
    Entry { example, common_flags }
}

const GROUPS: [(&str, &[Entry]); 5] = [
    (
        "Daily work",
        &[
            entry("init --skill", &[]),
            entry(
                "test --mode live --max-cost 5",
                &["mode", "max-cost", "dry-run", "skill", "model", "trials"],
            ),
            entry("show my-case --thinking", &["trial", "full", "thinking"]),
            entry("bless deploy --mode record", &["mode", "max-cost", "dry-run", "defer"]),
            entry("verify", &[]),
            entry("audit --since 2026-03-01 --html audit.html", &["since", "html", "strict"]),
        ],
    ),
    (
        "Write cases",
        &[
            entry("list --skill deploy", &[]),
            entry("validate evals/mined", &["skill", "tag"]),
            entry("lint skills --strict", &[]),
            entry("capture session.jsonl --check 'none: [changed: .env]'", &[]),
            entry("mine --test 'pytest -q {{tests}}' --limit 5", &["test", "since", "limit"]),
        ],
    ),
    (
        "Investigate",
        &[
            entry("doctor --sandbox docker", &[]),
            entry("shell my-case -- pytest -x", &[]),
            entry("regrade my-case", &[]),
            entry("review origin/main", &[]),
            entry("history my-case --last 20", &[]),
            entry("report --html report.html", &[]),
        ],
    ),
    (
        "Improve a skill",
        &[
            entry(
                "compare --without deploy --mode live",
                &["without", "base", "drift", "model", "mode", "max-cost", "dry-run"],
            ),
            entry(
                "trim CLAUDE.md --mode live --max-cost 50",
                &["mode", "max-cost", "dry-run", "margin"],
            ),
            entry("mutate deploy --list", &["list", "mode", "max-cost"]),
        ],
    ),
    (
        "CI and upkeep",
        &[
            entry("build --save images", &["save", "push", "agent"]),
            entry("merge 1.json 2.json --junit junit.xml", &[]),
            entry("retire leak --reason 'The service no longer takes a key.'", &[]),
            entry("clean --images", &[]),
            entry("schema", &[]),
            entry("completions bash", &[]),
        ],
    ),
];

const FOOTER: &str = "Run `skilljig COMMAND --help` for a command's flags and an example.\n\n\
    Exit codes: 0 passed, 1 failed, 2 bad usage or input, 3 could not measure,\n\
    4 a pin or recording is out of date, 130 interrupted.";

/// `--trials` is a shared flag, and these commands stop as soon as they have a verdict.
const COMMANDS_WITH_ROUNDS: [&str; 2] = ["compare", "trim"];
const HELP_ON_ROUNDS: &str = "The most trials of each case, for each version that is compared";

pub(super) fn command() -> clap::Command {
    let mut cli = Cli::command();
    let heading = *cli.get_styles().get_header();
    let mut listing = String::new();
    for (group, entries) in GROUPS {
        let _ = writeln!(listing, "{heading}{group}:{heading:#}");
        for entry in entries {
            let name = entry.name();
            let _ = writeln!(listing, "  {name:<13}{}", about(&cli, name));
            let example = format!("{heading}Example:{heading:#}\n  skilljig {}", entry.example);
            cli = cli.mut_subcommand(name, |command| {
                command.after_help(example).mut_args(|arg| placed(arg, entry.common_flags))
            });
        }
        listing.push('\n');
    }
    for name in COMMANDS_WITH_ROUNDS {
        cli = cli.mut_subcommand(name, |command| {
            command.mut_arg("trials", |arg| arg.help(HELP_ON_ROUNDS))
        });
    }
    cli.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{listing}{heading}Options:{heading:#}\n{{options}}\n\n{FOOTER}\n"
    ))
}

fn placed(arg: clap::Arg, common_flags: &[&str]) -> clap::Arg {
    let Some(flag) = arg.get_long().filter(|_| !common_flags.is_empty()) else { return arg };
    match common_flags.iter().position(|common| *common == flag) {
        Some(place) => arg.display_order(place),
        None => arg.help_heading("Less common options"),
    }
}

fn about(cli: &clap::Command, name: &str) -> String {
    let about = cli.find_subcommand(name).and_then(clap::Command::get_about);
    about.map(ToString::to_string).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    const PAGE: &str = "docs/reference/commands.md";

    fn entries() -> impl Iterator<Item = &'static Entry> {
        GROUPS.into_iter().flat_map(|(_, entries)| entries)
    }

    fn output_of(line: &str) -> String {
        command().try_get_matches_from(line.split(' ')).unwrap_err().to_string()
    }

    #[test]
    fn every_command_is_listed_with_an_example_that_parses() {
        let cli = command();
        let all = BTreeSet::from_iter(cli.get_subcommands().map(clap::Command::get_name));
        assert_eq!(BTreeSet::from_iter(entries().map(Entry::name)), all);
        for entry in entries() {
            let words = shlex::split(&format!("skilljig {}", entry.example)).unwrap();
            command().try_get_matches_from(words).unwrap();
        }
    }

    #[test]
    fn the_daily_commands_come_first() {
        insta::assert_snapshot!(output_of("skilljig --help"));
    }

    #[test]
    fn a_commands_common_flags_come_first() {
        for entry in entries().filter(|entry| !entry.common_flags.is_empty()) {
            let help = output_of(&format!("skilljig {} -h", entry.name()));
            let (first_part, _) = help.split_once("Less common options:").unwrap();
            let lines = first_part.lines().filter_map(|line| line.trim_start().strip_prefix("--"));
            let shown = Vec::from_iter(lines.filter_map(|line| line.split(' ').next()));
            assert_eq!(shown, entry.common_flags, "{help}");
        }
    }

    #[test]
    fn a_wrong_value_of_a_flag_is_explained_without_rusts_words() {
        let cli = command();
        for subcommand in cli.get_subcommands() {
            for flag in subcommand.get_arguments().filter_map(clap::Arg::get_long) {
                for value in ["x", "0", "-1", "", "1/x", "99999999999999999999999"] {
                    let words = ["skilljig", subcommand.get_name(), &format!("--{flag}={value}")];
                    let Err(error) = command().try_get_matches_from(words) else { continue };
                    let message = error.to_string();
                    for raw in ["invalid digit", "float literal", "cannot parse", " type"] {
                        assert!(!message.contains(raw), "{message}");
                    }
                }
            }
        }
    }

    fn page() -> String {
        let cli = command();
        let mut page =
            "# Commands\n\n`skilljig COMMAND --help` lists a command's flags, with an example. \
            All commands take `--json` and `--verbose`.\n"
                .to_owned();
        for (group, entries) in GROUPS {
            page += &format!("\n## {group}\n\n");
            for name in entries.iter().map(Entry::name) {
                page += &format!("- `{name}`: {}.\n", about(&cli, name));
            }
        }
        page
    }

    #[test]
    fn the_manuals_page_is_the_one_that_the_code_gives() {
        if std::env::var_os("SKILLJIG_ACCEPT").is_some() {
            std::fs::write(PAGE, page()).unwrap();
        }
        let stored = std::fs::read_to_string(PAGE).unwrap();
        assert!(stored == page(), "run `SKILLJIG_ACCEPT=1 cargo test --lib help`");
    }
}
