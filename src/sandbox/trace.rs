//! The process log, from strace's record of the agent and all that it started.

use std::collections::HashMap;

use super::Exec;
use crate::run::Process;
use crate::text::{base_name, pattern, resolve_path};

/// With `-xx` every string is hexadecimal, so no argument can pose as a line of the trace.
const STRACE: &str = "strace -f -q -xx -s 8192 --seccomp-bpf -e signal=none -o /dev/fd/3 \
                      -e trace=execve,execveat,?fork,?vfork,clone,?clone3,chdir";

impl Exec {
    pub fn under_strace(&self) -> Self {
        let tracer =
            STRACE.split(' ').chain(["sh", "-c", r#"exec "$@" 3>&-"#, "sh"]).map(str::to_owned);
        Self {
            argv: tracer.chain(self.argv.iter().cloned()).collect(),
            traced: true,
            ..self.clone()
        }
    }
}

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
    Work,
    /// Work that stands in for the program of this name.
    WorkAs(&'static str),
}

enum Event {
    Spawned(u32),
    Moved(String),
    Executed(Vec<String>),
    Exited(Option<i32>),
}

/// Each process's events with their line numbers, by its id. Ids do not repeat in a sandbox's life.
type Histories = HashMap<u32, Vec<(usize, Event)>>;

/// Also gives the id of the first process.
fn events(trace: &str) -> Option<(u32, Histories)> {
    let (mut events, mut unfinished, mut root) =
        (HashMap::<_, Vec<_>>::new(), HashMap::new(), None);
    for (place, line) in trace.lines().enumerate() {
        let Some((pid, text)) = line.split_once(' ') else { continue };
        let (Ok(pid), text) = (pid.parse::<u32>(), text.trim_start()) else { continue };
        root.get_or_insert(pid);
        if let Some(start) = text.strip_suffix("<unfinished ...>") {
            unfinished.insert(pid, start);
            continue;
        }
        // A thread that executes a program takes over its process's id.
        if let Some(taken) = pattern!(r"^(.*)<pid changed to (\d+) \.\.\.>$").captures(text) {
            unfinished.extend(taken[2].parse().ok().zip(taken.get(1).map(|start| start.as_str())));
            continue;
        }
        let start = if text.starts_with("<...") {
            unfinished.remove(&pid).unwrap_or_default()
        } else {
            text
        };
        events.entry(pid).or_default().extend(event(start, text).map(|event| (place, event)));
    }
    Some((root?, events))
}

/// `start` has the call and its arguments, and `end` its result. They may be the same line.
fn event(start: &str, end: &str) -> Option<Event> {
    if let Some(ending) = pattern!(r"^\+\+\+ (?:exited with (\d+)|killed)").captures(start) {
        return Some(Event::Exited(ending.get(1).and_then(|code| code.as_str().parse().ok())));
    }
    let result: u32 = end.rsplit_once("= ")?.1.split(' ').next()?.parse().ok()?;
    let mut strings = start.split('"').skip(1).step_by(2).map(unhex);
    match start.split_once('(')?.0 {
        "fork" | "vfork" | "clone" | "clone3" => Some(Event::Spawned(result)),
        "chdir" => strings.next().map(Event::Moved),
        "execve" | "execveat" => Some(Event::Executed(strings.collect())),
        _ => None,
    }
}

fn unhex(text: &str) -> String {
    let bytes: Vec<u8> =
        text.split("\\x").filter_map(|pair| u8::from_str_radix(pair, 16).ok()).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The processes that count, in the order of their start. `None` if the trace is not whole.
pub(crate) fn processes(
    trace: &str,
    cwd: &str,
    role_of: impl Fn(&Execution) -> Role,
) -> Option<Vec<Process>> {
    let (root, mut events) = events(trace)?;
    events.get(&root)?.iter().find(|(_, event)| matches!(event, Event::Exited(_)))?;
    let mut found = Vec::new();
    let mut pending = vec![(root, Role::Cli, cwd.to_owned())];
    while let Some((pid, mut role, mut cwd)) = pending.pop() {
        let first = found.len();
        for (place, event) in events.remove(&pid).unwrap_or_default() {
            match event {
                Event::Spawned(child) => pending.push((child, role, cwd.clone())),
                Event::Moved(to) => cwd = resolve_path(&cwd, &to),
                Event::Exited(code) => found[first..]
                    .iter_mut()
                    .for_each(|(_, process): &mut (_, Process)| process.exit = code),
                Event::Executed(_) if pid == root || role == Role::Helper => {}
                Event::Executed(strings) => {
                    let Some((program, argv)) = strings.split_first() else { continue };
                    role = role_of(&Execution { program, argv, by_cli: role == Role::Cli });
                    let program = match role {
                        Role::Work => resolve_path(&cwd, program),
                        Role::WorkAs(name) => name.to_owned(),
                        _ => continue,
                    };
                    let args = argv.get(1..).unwrap_or_default().to_vec();
                    let script = script_of(base_name(&program), &args, &cwd);
                    found.push((place, Process { program, args, script, ..Process::default() }));
                }
            }
        }
    }
    found.sort_by_key(|(place, _)| *place);
    Some(found.into_iter().map(|(_, process)| process).collect())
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
        } else if let Some(option) =
            pattern!(r"^-[BEISu]*m(.+)?$").captures(arg).filter(|_| program.starts_with("py"))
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

    const TRACE: &str = r#"1 execve("/cli", ["cli"], 0x1) = 0
1 vfork( <unfinished ...>
2 execve("/bin/git", ["git"], 0x1) = 0
1 <... vfork resumed>) = 2
2 clone(flags=SIGCHLD) = 3
3 execve("/bin/helper", ["helper"], 0x1) = 0
1 vfork() = 4
4 chdir("sub") = 0
4 execve("/missing", ["missing"], 0x1) = -1 ENOENT (No such file or directory)
4 execve("./run.sh", ["./run.sh", "now"], 0x1 <unfinished ...>
2 +++ exited with 0 +++
4 <... execve resumed>) = 0
4 +++ exited with 3 +++
1 +++ exited with 0 +++"#;

    fn read(trace: &str) -> Option<Vec<String>> {
        let hex = |found: &regex::Captures| {
            format!("\"{}\"", found[1].bytes().map(|b| format!("\\x{b:02x}")).collect::<String>())
        };
        let trace = pattern!(r#""(.*?)""#).replace_all(trace, hex);
        let role = |started: &Execution| {
            if started.by_cli && started.name() == "git" { Role::Helper } else { Role::Work }
        };
        Some(
            processes(&trace, "/w", role)?
                .iter()
                .map(|process| format!("{} {process}", process.program))
                .collect(),
        )
    }

    #[test]
    fn helpers_and_failed_starts_are_left_out_of_the_log() {
        assert_eq!(read(TRACE).unwrap(), ["/w/sub/run.sh run.sh now  [exit 3]"]);
    }

    #[test]
    fn a_trace_that_stops_before_the_agent_did_gives_no_log() {
        assert_eq!(read(TRACE.rsplit_once('\n').unwrap().0), None);
    }
}
