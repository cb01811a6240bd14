//! How the cost of each command grows with its job: `cargo bench --bench growth`.
//!
//! Each row runs a small job and a large one, and holds the ratio of the two to a target.

mod common;

use std::fs;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, ExitCode};

use common::{Cost, Result, measure};
use serde_json::{Value, json};

const SKILLJIG: &str = env!("CARGO_BIN_EXE_skilljig");
const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored/v1/state");
const CASE: &str = "prompt: Go\nscript: [shell: ls]\nchecks: [ran: ls]\n";

struct Row {
    work: &'static str,
    small: String,
    large: String,
    ratio: f64,
    target: f64,
}

fn main() -> Result<ExitCode> {
    println!("| Work | Small | Large | Ratio | Target |\n|---|---|---|---|---|");
    let mut all_met = true;
    for rows_in in [revisions, all_skills, history, reports, mine, huge_folder] {
        let folder = tempfile::tempdir()?;
        for Row { work, small, large, ratio, target } in rows_in(folder.path())? {
            let verdict = if ratio <= target { "" } else { " MISSED" };
            println!("| {work} | {small} | {large} | {ratio:.2} | {target} |{verdict}");
            all_met &= ratio <= target;
        }
    }
    Ok(if all_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn by_memory(work: &'static str, small: Cost, large: Cost, target: f64) -> Row {
    let shown = |cost: Cost| format!("{:.0} MB, {:.2} s", cost.megabytes, cost.seconds);
    let ratio = large.megabytes / small.megabytes;
    Row { work, small: shown(small), large: shown(large), ratio, target }
}

fn by_time(work: &'static str, small: Cost, large: Cost, target: f64) -> Row {
    Row { ratio: large.seconds / small.seconds, ..by_memory(work, small, large, target) }
}

fn by_size(work: &'static str, small: u64, large: u64, target: f64) -> Row {
    let shown = |bytes: u64| format!("{:.2} MB", bytes as f64 / 1e6);
    Row {
        work,
        small: shown(small),
        large: shown(large),
        ratio: large as f64 / small as f64,
        target,
    }
}

fn write(folder: &Path, path: &str, content: impl AsRef<[u8]>) -> Result<()> {
    let path = folder.join(path);
    fs::create_dir_all(path.with_file_name(""))?;
    Ok(fs::write(path, content)?)
}

/// Commits all files, and gives the commit's id.
fn commit(folder: &Path) -> Result<String> {
    const COMMIT: &str = "git init -q && git add -A && git -c user.name=test \
        -c user.email=test@example.invalid commit -qm 'Make the sum right' && git rev-parse HEAD";
    let output = Command::new("sh").args(["-ec", COMMIT]).current_dir(folder).output()?;
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}

/// Writes the `files`, of 25 KB each, with other content for each `seed`.
fn write_sources(folder: &Path, files: std::ops::Range<usize>, seed: u64) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(seed);
    for number in files {
        let text = String::from_iter((0..25_000).map(|_| random.alphanumeric()));
        write(folder, &format!("lib/{}/{number}.txt", number / 50), text)?;
    }
    Ok(())
}

/// Each revision rewrites a twentieth of a repository of 50 MB.
fn revisions(folder: &Path) -> Result<Vec<Row>> {
    write(folder, "skilljig.toml", "")?;
    write_sources(folder, 0..2_000, 0)?;
    let mut costs = Vec::new();
    for number in 0..20 {
        write_sources(folder, number * 100..(number + 1) * 100, 1 + number as u64)?;
        let case = format!("{CASE}scaffold: .\nrevision: '{}'", commit(folder)?);
        write(folder, &format!("evals/{number}.yaml"), case)?;
        if [0, 19].contains(&number) {
            costs.push(measure(folder, &[SKILLJIG, "list"], 0, 3)?);
        }
    }
    Ok(vec![by_memory("memory of `list`, for 1 and 20 revisions", costs[0], costs[1], 2.0)])
}

fn all_skills(folder: &Path) -> Result<Vec<Row>> {
    write(folder, "skilljig.toml", "")?;
    for number in 0..200 {
        let body = "Run scripts/run.sh, and report what it prints.\n".repeat(200);
        let text = format!("---\nname: s{number}\ndescription: Does task {number}.\n---\n{body}");
        write(folder, &format!("skills/s{number}/SKILL.md"), text)?;
        write(folder, &format!("skills/s{number}/scripts/run.sh"), format!("echo {number}\n"))?;
    }
    let mut costs = Vec::new();
    for has_all in [false, true] {
        for number in 0..1_000 {
            let skill = if has_all { "*".to_owned() } else { format!("s{}", number % 200) };
            let case = format!("{CASE}skills: ['{skill}']\nfiles: {{own.txt: '{number}'}}");
            write(folder, &format!("evals/{number}.yaml"), case)?;
        }
        costs.push(measure(folder, &[SKILLJIG, "list"], 0, 5)?);
    }
    Ok(vec![
        by_time(
            "time of `list`, for 1,000 cases with one skill and with all 200",
            costs[0],
            costs[1],
            3.0,
        ),
        by_memory("its memory", costs[0], costs[1], 3.0),
    ])
}

fn history(folder: &Path) -> Result<Vec<Row>> {
    let sample = fs::read_to_string(format!("{SAMPLE}/history.jsonl"))?;
    let mut entry: Value = serde_json::from_str(sample.lines().next().ok_or("no sample")?)?;
    let checks = json!(vec![json!(["file_contains \"Bonjour\" in hello.txt", "holds"]); 9]);
    entry["checks"] = json!({"1": checks, "2": checks, "3": checks});
    write(folder, "skilljig.toml", "")?;
    write(folder, ".skilljig/history.jsonl", "a damaged line\n")?;
    let file = fs::File::options().append(true).open(folder.join(".skilljig/history.jsonl"))?;
    let mut file = BufWriter::new(file);
    let mut costs = Vec::new();
    for run in 1..=2_000 {
        for case in 0..100 {
            (entry["run"], entry["case"]) = (format!("{run:04}").into(), format!("c{case}").into());
            writeln!(file, "{entry}")?;
        }
        if [200, 2_000].contains(&run) {
            file.flush()?;
            costs.push(measure(folder, &[SKILLJIG, "report"], 0, 1)?);
        }
    }
    Ok(vec![by_memory(
        "memory of `report`, for 200 and 2,000 runs of 100 cases",
        costs[0],
        costs[1],
        1.2,
    )])
}

/// Each case fails, with a diff of 100 KB and long evidence.
fn reports(folder: &Path) -> Result<Vec<Row>> {
    let run = format!("{SAMPLE}/runs/2026-12-25T104924.570Z-tj9B");
    let record = fs::read(format!("{run}/greets/claude.claude-sonnet-5-6/replay-1/run.json"))?;
    let mut results: Value = serde_json::from_slice(&fs::read(format!("{run}/results.json"))?)?;
    results["shard"] = json!({"index": 1, "total": 1, "fingerprint": ""});
    let mut case = results["cases"][0].take();
    case["verdict"] = "fail".into();
    case["trials"][0]["outcome"] = "fail".into();
    case["trials"][0]["reason"] = "a line of a failed test's output\n".repeat(60).into();
    write(folder, "skilljig.toml", "")?;

    let mut cases = Vec::new();
    let mut sizes = Vec::new();
    for number in 1..=1_000 {
        let trial = format!("trials/{number}");
        write(folder, &format!("{trial}/run.json"), &record)?;
        write(folder, &format!("{trial}/diff.patch"), "+a line that was added\n".repeat(4_400))?;
        case["id"] = format!("c{number}").into();
        case["trials"][0]["dir"] = json!(folder.join(trial));
        cases.push(case.clone());
        if [100, 1_000].contains(&number) {
            results["cases"] = json!(cases);
            write(folder, "run.json", results.to_string())?;
            let summary = format!("GITHUB_STEP_SUMMARY={number}.md");
            measure(
                folder,
                &["env", &summary, SKILLJIG, "merge", "run.json", "--html", "page.html"],
                1,
                1,
            )?;
            let size_of = |name: &str| fs::metadata(folder.join(name)).map(|it| it.len());
            sizes.push([size_of("page.html")?, size_of(&format!("{number}.md"))?]);
        }
    }
    Ok(vec![
        by_size("the page, for 100 and 1,000 large cases", sizes[0][0], sizes[1][0], 2.0),
        by_size("their job summary", sizes[0][1], sizes[1][1], 2.0),
    ])
}

/// The tests pass before each commit too, so all are rejected. The cache also has the agent's CLI.
fn mine(folder: &Path) -> Result<Vec<Row>> {
    let project = folder.join("project");
    write(&project, "skilljig.toml", "sandbox = 'bubblewrap'")?;
    write_sources(&project, 0..2_000, 0)?;
    let cache = format!("SKILLJIG_CACHE={}", folder.join("cache").display());
    let mut sizes = Vec::new();
    for number in 0..=5 {
        write(&project, "calc.py", format!("SUM = {number}\n"))?;
        write(&project, "tests/test_calc.py", format!("assert {number} == {number}\n"))?;
        commit(&project)?;
        if [1, 5].contains(&number) {
            measure(&project, &["env", &cache, SKILLJIG, "mine", "--test", "true"], 0, 1)?;
            sizes
                .push(bytes_below(&folder.join("cache")) + bytes_below(&project.join(".skilljig")));
        }
    }
    Ok(vec![by_size(
        "the caches, after `mine` has rejected 1 and 5 commits",
        sizes[0],
        sizes[1],
        1.01,
    )])
}

fn bytes_below(folder: &Path) -> u64 {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    entries.filter_map(|entry| entry.metadata().ok()).map(|about| about.len()).sum()
}

fn huge_folder(folder: &Path) -> Result<Vec<Row>> {
    let mut costs = Vec::new();
    for number in 1..=400_000 {
        write(folder, &format!("{}/{number}.json", number / 200), "")?;
        if [100_000, 400_000].contains(&number) {
            costs.push(measure(folder, &[SKILLJIG, "list"], 2, 3)?);
        }
    }
    Ok(vec![by_time(
        "time to refuse a folder of 100,000 and 400,000 files",
        costs[0],
        costs[1],
        1.5,
    )])
}
