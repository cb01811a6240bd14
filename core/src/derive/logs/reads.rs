//! From the kernel's record of opened files to the reads that are the agent's, for `file_read`.

use indexmap::IndexSet;

use super::clock::Clock;
use crate::check::{Check, Kind};
use crate::plan::Plan;
use crate::run::{
    CallStatus, Gap, HOME, Hidden, OpenedFile, Process, Reader, Reads, Record, Tool, ToolCall,
};
use crate::sandbox::Trace;
use crate::util::text::{pattern, resolve_path};

/// Empty unless the case has a `file_read` check. Then the trial pays for following each opening.
pub fn watched_folders(plan: &Plan) -> Vec<String> {
    let mut folders = IndexSet::new();
    for check in Check::leaves(&plan.case.all_checks()) {
        if let Kind::FileRead(read) = &check.what {
            folders.extend(crate::derive::folders_of_user(plan));
            folders.extend(read.folder_outside());
        }
    }
    folders.into_iter().collect()
}

/// Sets the reads of `record`, which has its processes, if any folders were `watched`.
pub fn add(
    plan: &Plan,
    watched: Vec<String>,
    clocks: &[Clock],
    calls: &[ToolCall],
    record: &mut Record,
) {
    if watched.is_empty() {
        return;
    }
    let processes = &record.processes;
    let mut files = IndexSet::new();
    let mut gaps = Vec::new();
    for clock in clocks {
        let (turn, Some(trace)) = (clock.turn, clock.trace) else { continue };
        let earlier = processes.partition_point(|process| process.turn < turn);
        for (path, number) in &trace.reads {
            let process = number.and_then(|number| Process::numbered(earlier + number, processes));
            if !process.is_some_and(only_hashes_files) {
                let by = process.map_or(Reader::Unlisted, |it| Reader::Process(it.number));
                files.insert(OpenedFile { turn, path: path.clone(), by });
            }
        }
        for call in calls.iter().filter(|call| call.turn == turn) {
            let by = Reader::Call(call.number);
            let paths = [read_by_cli(plan, call, trace), shown_in_patches(plan, call)].concat();
            files.extend(paths.into_iter().map(|path| OpenedFile { turn, path, by }));
            gaps.extend(
                unseen_reads(plan, call).map(|cause| Gap::new(Hidden::Reads, cause).in_turn(turn)),
            );
        }
        gaps.extend(trace.unseen.clone().map(|cause| Gap::new(Hidden::Reads, cause).in_turn(turn)));
    }
    files.extend(processes.iter().flat_map(|process| shown_by_git(plan, process)));
    let injected = plan.injected.at_root();
    let scripts = injected.iter().filter(|(path, file)| file.is_script(path));
    let given =
        scripts.map(|(path, _)| format!("/{path}")).filter(|it| plan.in_workspace(it).is_none());
    let workspace = plan.workspace().to_owned();
    record.gaps.extend(gaps);
    record.reads = Some(Reads {
        workspace,
        watched,
        given: given.collect(),
        files: files.into_iter().collect(),
    });
}

/// `git status` and its like open any file whose time has changed, and show nothing of it.
pub fn only_hashes_files(process: &Process) -> bool {
    let shows_content = pattern!(
        r"^(-[cC] \S+ |--\S+ )*(grep|blame|annotate|hash-object|config|diff( \S+)* --no-index)\b"
    );
    process.is("git") && !shows_content.is_match(&process.args.join(" "))
}

/// The files of which a shell's output has a patch. Git takes those from its own store too.
fn shown_in_patches(plan: &Plan, call: &ToolCall) -> Vec<String> {
    let header = pattern!(r"(?m)^diff --git a/(.+) b/.+\n(?:[a-z].*\n)*--- ");
    let patches = header.captures_iter(&call.output).filter(|_| call.target().contains("git"));
    patches.map(|patch| resolve_path(plan.workspace(), &patch[1])).collect()
}

/// `git show HEAD:FILE` reads a file without opening it.
fn shown_by_git(plan: &Plan, process: &Process) -> Vec<OpenedFile> {
    if !process.is("git") || !process.args.iter().any(|arg| arg == "show" || arg == "cat-file") {
        return Vec::new();
    }
    let objects = process.args.iter().filter(|arg| !arg.starts_with('-'));
    let opened = objects.filter_map(|arg| arg.split_once(':')).map(|(_, path)| OpenedFile {
        turn: process.turn,
        path: resolve_path(plan.workspace(), path),
        by: Reader::Process(process.number),
    });
    if process.exit == Some(128) { Vec::new() } else { opened.collect() }
}

/// The CLI opens many files for itself, so only the one that a call names counts, and where it leads.
fn read_by_cli(plan: &Plan, call: &ToolCall, trace: &Trace) -> Vec<String> {
    if call.tool != Some(Tool::Read) || call.via_shell || call.status != CallStatus::Succeeded {
        return Vec::new();
    }
    let target = call.target();
    let named = match target.strip_prefix("~/") {
        Some(in_home) => resolve_path(HOME, in_home),
        None => resolve_path(&plan.cwd, &target),
    };
    let opened = trace.opened_by_cli.iter().filter(|(asked, _)| *asked == named);
    opened.map(|(_, real)| real.clone()).chain([named.clone()]).collect()
}

/// Why `call` may have read files that the kernel's record does not put down to it.
fn unseen_reads(plan: &Plan, call: &ToolCall) -> Option<String> {
    if call.status == CallStatus::Refused || call.is_switched_off {
        return None;
    }
    let searches_itself = call.tool == Some(Tool::Search)
        && !call.via_shell
        && !pattern!("(?i)glob|list").is_match(&call.name);
    let server = call.mcp.as_ref().and_then(|mcp| plan.injected.mcp.get(&mcp.server));
    let is_started_before = server.is_some_and(|it| it.http.is_some() && !it.command.is_empty());
    (searches_itself || is_started_before)
        .then(|| format!("skilljig cannot trace which files were opened by {call}"))
}
