//! The process log, from the relay's trace of the agent and all that it started.

use std::collections::{HashMap, HashSet, VecDeque};

use serde::Deserialize;

use crate::run::Process;
use crate::util::text::{base_name, pattern, resolve_path};

/// A program that was started, for an agent to judge.
pub(crate) struct Execution<'a> {
    pub program: &'a str,
    /// With the program's own name first.
    pub argv: &'a [String],
    /// Whether the CLI itself started it.
    pub by_cli: bool,
}

impl Execution<'_> {
    pub fn name(&self) -> &str {
        base_name(self.program)
    }

    /// The role for a CLI that starts all work through a shell, and may itself run under a shim.
    pub fn shells_only(&self) -> Role {
        match (self.by_cli, self.shell_text()) {
            (false, _) => Role::Work,
            (true, Some(_)) => Role::Launcher,
            (true, None) if self.program.contains("/node_modules/") && self.name() != "rg" => {
                Role::Cli
            }
            (true, None) => Role::Helper,
        }
    }

    /// The commands of `sh -c COMMANDS`.
    pub fn shell_text(&self) -> Option<&str> {
        let takes_text = self.argv.iter().skip(1).any(|arg| ["-c", "-lc"].contains(&arg.as_str()));
        (takes_text && self.name().ends_with("sh")).then(|| self.argv.last().map(String::as_str))?
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    /// The CLI itself, or a part of it.
    Cli,
    /// The CLI's own business. Hidden, with all that it starts.
    Helper,
    /// The CLI's wrapper around work. Hidden, but what it starts is not.
    Launcher,
    /// A launcher that carries out a call of the shell tool.
    ToolShell,
    Work,
    /// Work that stands in for the program of this name.
    WorkAs(&'static str),
}

/// A line of the trace is a process's id and one of these.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum TraceEvent {
    Spawned(u32),
    /// `None` for a program that may be run but not read. The log is then not whole.
    Executed(Option<Started>),
    Exited(Option<i32>),
}

#[derive(Deserialize)]
struct Started {
    cwd: String,
    program: String,
    argv: Vec<String>,
    /// For the first words of `argv`, whether they named a readable file at that moment.
    #[serde(default)]
    readable: Vec<bool>,
    module_file: Option<String>,
}

/// What the kernel saw of the agent's work.
#[derive(Debug, Default)]
pub(crate) struct Trace {
    /// In the order of their start.
    pub processes: Vec<Process>,
    /// How many shells the CLI started for tool calls.
    pub tool_shells: usize,
}

/// An interpreter that could not open its script exits with one of these codes, having run nothing.
pub(crate) fn may_not_have_run(process: &Process) -> bool {
    matches!(process.exit, Some(1 | 2 | 126 | 127))
}

/// `None` if the trace is not whole, unless that is because the agent `was_stopped`.
pub(crate) fn read_trace(
    trace: &[u8],
    was_stopped: bool,
    role_of: impl Fn(&Execution) -> Role,
) -> Option<Trace> {
    let mut histories = HashMap::<u32, Vec<(usize, TraceEvent)>>::new();
    let mut root = None;
    let lines = trace.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n"));
    for (place, line) in lines.enumerate() {
        let (pid, event) = serde_json::from_slice(line).ok()?;
        root.get_or_insert(pid);
        histories.entry(pid).or_default().push((place, event));
    }
    let root = root?;
    let has_ended =
        histories[&root].iter().any(|(_, event)| matches!(event, TraceEvent::Exited(_)));
    (has_ended || was_stopped).then_some(())?;
    let mut histories: HashMap<_, _> =
        histories.into_iter().map(|(pid, all)| (pid, all.into_iter())).collect();

    let mut found = Vec::<(usize, Process)>::new();
    let mut pending = VecDeque::from([(root, Role::Cli)]);
    let mut tool_shells = 0;
    let mut without_script = HashSet::new();
    while let Some((pid, mut role)) = pending.pop_front() {
        let first = found.len();
        for (place, event) in histories.get_mut(&pid).into_iter().flatten() {
            match event {
                TraceEvent::Spawned(child) => pending.push_back((child, role)),
                // Anything after this is of another process that got the same id.
                TraceEvent::Exited(code) => {
                    for (_, process) in &mut found[first..] {
                        process.exit = code;
                    }
                    break;
                }
                TraceEvent::Executed(_) if pid == root || role == Role::Helper => {}
                TraceEvent::Executed(started) => {
                    let Started { cwd, program, argv, readable, module_file } = started?;
                    role = role_of(&Execution {
                        program: &program,
                        argv: &argv,
                        by_cli: role == Role::Cli,
                    });
                    tool_shells += usize::from(role == Role::ToolShell);
                    let program = match role {
                        Role::Work => resolve_path(&cwd, &program),
                        Role::WorkAs(name) => name.to_owned(),
                        _ => continue,
                    };
                    let args = argv.get(1..).unwrap_or_default().to_vec();
                    let script = script_of(base_name(&program), &args, &cwd);
                    let mut unreadable = argv.iter().zip(readable).filter(|(_, can)| !can);
                    if unreadable.any(|(word, _)| Some(resolve_path(&cwd, word)) == script) {
                        without_script.insert(place);
                    }
                    // After a script's name, `-m` is the script's own option.
                    let is_module = script.as_ref().is_some_and(|name| !name.starts_with('/'));
                    let module_file = if is_module { module_file } else { None };
                    found.push((
                        place,
                        Process { program, args, script, module_file, ..Process::default() },
                    ));
                }
            }
        }
    }
    found.sort_by_key(|(place, _)| *place);
    for (place, process) in &mut found {
        if without_script.contains(place) && may_not_have_run(process) {
            process.script = None;
        }
    }
    Some(Trace { processes: found.into_iter().map(|(_, process)| process).collect(), tool_shells })
}

/// The script or module that an interpreter was asked to run.
fn script_of(program: &str, args: &[String], cwd: &str) -> Option<String> {
    // For each family: the options that mean "run no file", and those that take a value.
    let (runs_no_file, takes_value) = match &*pattern!(r"[\d.]+$").replace(program, "") {
        "sh" | "bash" | "dash" | "zsh" | "ksh" => (
            pattern!(r"^(-[a-zA-Z]*[cns][a-zA-Z]*|--version|--help)$"),
            pattern!(r"^([-+][a-zA-Z]*[oO]|--rcfile)$"),
        ),
        "python" | "pypy" => {
            (pattern!(r"^(-[BEISu]*[chV]|--version|--help)$"), pattern!(r"^-[WX]$"))
        }
        "node" | "nodejs" | "bun" | "deno" => (
            pattern!(r"^(-[cepvh]|--check|--eval|--print|check|fmt|lint)$"),
            pattern!(r"^(-r|--require|--import)$"),
        ),
        "ruby" | "perl" => (pattern!(r"^-[a-z]*[ceE][a-z]*$"), pattern!(r"^-[Ir]$")),
        "php" => (pattern!(r"^-[lr]$"), pattern!(r"^-[cd]$")),
        _ => return None,
    };
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        if arg == "-" || runs_no_file.is_match(arg) {
            return None;
        } else if program.starts_with("py")
            && let Some(option) = pattern!(r"^-[BEISu]*m(.+)?$").captures(arg)
        {
            return option
                .get(1)
                .map(|module| module.as_str().to_owned())
                .or_else(|| args.next().cloned());
        } else if takes_value.is_match(arg) {
            args.next();
        } else if !(arg.starts_with(['-', '+'])
            || arg == "run" && ["bun", "deno"].contains(&program))
        {
            return Some(resolve_path(cwd, arg));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("bash audit.sh", Some("/w/audit.sh"))]
    #[case("bash -eo pipefail ../audit.sh -c", Some("/audit.sh"))]
    #[case("python3.11 -W error -u tools/x.py", Some("/w/tools/x.py"))]
    #[case("python3 -m unittest", Some("unittest"))]
    #[case("python3 -munittest", Some("unittest"))]
    #[case("bash -n audit.sh", None)]
    #[case("sh -c audit.sh", None)]
    #[case("node --check x.js", None)]
    #[case("cat audit.sh", None)]
    fn only_an_interpreter_that_runs_a_file_has_a_script(
        #[case] line: &str,
        #[case] script: Option<&str>,
    ) {
        let words: Vec<String> = line.split(' ').map(str::to_owned).collect();
        assert_eq!(script_of(&words[0], &words[1..], "/w").as_deref(), script);
    }

    const TRACE: &str = r#"[1, {"executed": {"cwd": "/w", "program": "/cli", "argv": ["cli"]}}]
[2, {"executed": {"cwd": "/w", "program": "/bin/git", "argv": ["git"]}}]
[1, {"spawned": 2}]
[2, {"spawned": 3}]
[3, {"executed": {"cwd": "/w", "program": "/bin/helper", "argv": ["helper"]}}]
[2, {"exited": 0}]
[1, {"spawned": 2}]
[2, {"executed": {"cwd": "/w/sub", "program": "./run.sh", "argv": ["./run.sh", "now"]}}]
[2, {"exited": 3}]
[1, {"exited": 0}]
"#;

    fn read(trace: &str) -> Option<Vec<String>> {
        let role = |started: &Execution| {
            if started.by_cli && started.name() == "git" { Role::Helper } else { Role::Work }
        };
        let found = read_trace(trace.as_bytes(), false, role)?.processes;
        Some(found.iter().map(|process| format!("{} {process}", process.program)).collect())
    }

    #[test]
    fn helpers_are_left_out_of_the_log_even_when_work_gets_the_same_id() {
        assert_eq!(read(TRACE).unwrap(), ["/w/sub/run.sh run.sh now  [exit 3]"]);
    }

    #[test]
    fn a_trace_that_stops_before_the_agent_did_gives_no_log() {
        assert_eq!(read(TRACE.trim_end()), None);
    }
}
