//! What a process seems to have done, by the name of its program and its arguments.

use crate::run::Process;
use crate::util::text::{base_name, pattern};

/// Whether it probably only looked at things, or only started other processes.
pub(super) fn only_looks(process: &Process) -> bool {
    let looks = pattern!(
        r"(?x)^( ls | cat | head | tail | nl | less | more | [ef]?grep | rg | find | fd | tree | wc | file | stat | d[uf]
               | sed | [gm]?awk | jq | yq | sort | uniq | cut | tr | diff | cmp | echo | printf | pwd | which | whoami | id
               | date | uname | hostname | printenv | ps | test | true | sleep | readlink | realpath | dirname | basename
               | env | xargs | timeout | (ba|da|z)?sh )$"
    );
    let git_looks = pattern!(
        r"^(-[cC] \S+ |--\S+ )*(status|log|diff|show|grep|blame|branch|remote|config|describe|ls-\w+|rev-\w+)\b"
    );
    let asks_for_help = process.args.iter().any(|arg| arg == "--help" || arg == "--version");
    asks_for_help
        || process.script.is_none() && looks.is_match(base_name(&process.program))
        || process.is("git") && git_looks.is_match(&process.args.join(" "))
}

/// Unlike a symbolic link, the new name does not lead back to the old one.
pub fn gives_another_name(process: &Process) -> bool {
    let is_symbolic = process.args.iter().any(|arg| pattern!(r"^(-\w*s|--symbolic)").is_match(arg));
    process.exit == Some(0) && (process.is("mv") || process.is("ln") && !is_symbolic)
}

/// A warning, since git can print a tracked file without opening it.
pub fn read_from_history(processes: &[Process]) -> Option<String> {
    let prints_files = |git: &&Process| {
        let has = |pattern: &regex::Regex| git.args.iter().any(|arg| pattern.is_match(arg));
        let has_patch = has(pattern!("^(show|cat-file|archive)$"))
            && !has(pattern!("^(--stat|--name-.*|--no-patch|-s)$"));
        has_patch || has(pattern!("^log$")) && has(pattern!("^(-p|--patch)$"))
    };
    let git = processes.iter().filter(|it| it.is("git")).find(prints_files)?;
    Some(format!(
        "{git} can print a file that was committed without opening it; see that it did not"
    ))
}
