//! `skilljig merge`: the shards of one run as one verdict.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::args::{GateFlags, Merge};
use super::console::Console;
use super::deliver::deliver;
use crate::error::{Error, Result};
use crate::experiment::Mutation;
use crate::history::HistoryLine;
use crate::project::Project;
use crate::report::Document;
use crate::report::terminal::TextStyle;
use crate::suite::{Exit, Gate, Header, Results, Shard};

pub(super) async fn run(project: &Project, args: Merge, console: &Console) -> Result<Exit> {
    let merged = whole_set(&args.shards).and_then(|shards| merge(project, shards, &args.gate));
    let mut style = TextStyle { colour: true, matrix: false };
    match &merged {
        Ok(Document::Test(results)) => {
            style.matrix = IndexSet::<_>::from_iter(results.cases.iter().map(|it| &it.id)).len()
                < results.cases.len();
            for case in &results.cases {
                console.say(&style.case(case));
            }
        }
        Ok(Document::Mutate(it)) => {
            it.mutants.iter().for_each(|tried| console.say(&style.mutant(tried)))
        }
        _ => {}
    }
    deliver(project, merged, &args.reports, style, console).await
}

/// The shards in their order, if `paths` are each shard of one run exactly once.
fn whole_set(paths: &[PathBuf]) -> Result<Vec<Document>> {
    let mut found: BTreeMap<usize, (&Path, Shard, Document)> = BTreeMap::new();
    for path in paths {
        let document = Document::read(path)?;
        let name = path.display();
        let shard =
            document.header().shard.clone().ok_or_else(|| match &document.header().error {
                Some(cause) => {
                    Error::input(format!("{name} is from a run that could not start: {cause}"))
                }
                None => Error::input(format!("{name} is not a shard"))
                    .remedy("give the results of runs that were started with --shard I/N"),
            })?;
        if let Some((other, its, _)) = found.values().next()
            && (its.total, &its.fingerprint) != (shard.total, &shard.fingerprint)
        {
            let message = format!(
                "{} ({its}) and {name} ({shard}) are not shards of the same run",
                other.display()
            );
            return Err(Error::input(message)
                .remedy("run every shard with the same files, flags and version of skilljig"));
        }
        if let Some((other, shard, _)) = found.insert(shard.index, (path, shard, document)) {
            let message = format!("shard {shard} is repeated: {} and {name}", other.display());
            return Err(Error::input(message).remedy("give each shard once"));
        }
    }
    let total = found.values().next().map_or(0, |(_, shard, _)| shard.total);
    let missing = (1..=total).filter(|index| !found.contains_key(index)).take(20);
    let missing = Vec::from_iter(missing.map(|index| format!("{index}/{total}"))).join(", ");
    if !missing.is_empty() {
        return Err(Error::input(format!("a shard is missing: {missing}"))
            .remedy("give the results of every shard, including those that failed"));
    }
    Ok(found.into_values().map(|(.., document)| document).collect())
}

fn merge(project: &Project, shards: Vec<Document>, flags: &GateFlags) -> Result<Document> {
    let header = joined_header(&shards);
    let mut tests = Vec::new();
    let mut mutations = Vec::new();
    for shard in shards {
        match shard {
            Document::Test(results) => tests.push(results),
            Document::Mutate(it) if it.mutants.iter().any(|tried| tried.outcome.is_none()) => {
                return Err(Error::input("a shard only listed its mutants and did not run them")
                    .remedy("run that shard again without --list"));
            }
            Document::Mutate(mutation) => mutations.push(mutation),
            Document::Compare(_) | Document::Trim(_) => {
                return Err(Error::input("only `test` and `mutate` have shards"));
            }
        }
    }
    if let Some(first) = mutations.iter().max_by_key(|it| it.baseline.len()) {
        // Each shard ran the unmutated cases for itself. A failure in any of them counts.
        let baselines = mutations.iter().map(|it| &it.baseline);
        let failed = baselines.flatten().filter(|case| case.verdict != crate::Verdict::Pass);
        let baseline = Some(Vec::from_iter(failed.cloned())).filter(|failed| !failed.is_empty());
        let mut mutation = Mutation {
            header,
            strict: first.strict || flags.strict,
            forecast: mutations.iter().map(|it| it.forecast).sum(),
            screening_trials: mutations.iter().map(|it| it.screening_trials).sum(),
            baseline: baseline.unwrap_or_else(|| first.baseline.clone()),
            mutants: mutations.iter().flat_map(|it| it.mutants.clone()).collect(),
            ..first.clone()
        };
        mutation.mutants.sort_by_key(|tried| tried.number);
        mutation.conclude();
        return Ok(Document::Mutate(mutation));
    }
    for results in &mut tests {
        HistoryLine::add(project, results);
    }
    let (pins, gate) = tests.first().map(|it| (it.pins.clone(), it.gate)).unwrap_or_default();
    let gate = Gate {
        strict: gate.strict || flags.strict,
        min_pass_rate: flags.min_pass_rate.or(gate.min_pass_rate),
    };
    let mut cases = Vec::from_iter(tests.into_iter().flat_map(|results| results.cases));
    cases.sort_by_cached_key(|it| (it.file.clone(), it.line, it.agent.clone(), it.model.clone()));
    Ok(Document::Test(Results::new(header, pins, cases, gate)))
}

fn joined_header(shards: &[Document]) -> Header {
    let headers = || shards.iter().map(Document::header);
    let notes = IndexSet::<_>::from_iter(headers().flat_map(|header| header.notes.clone()));
    let mut joined = Header {
        spent: headers().map(|header| header.spent).sum(),
        notes: notes.into_iter().collect(),
        sandbox: headers().find_map(|header| header.sandbox),
        ..Header::default()
    };
    for (index, header) in (1..).zip(headers()) {
        let interruption = (header.exit == Exit::Interrupted).then_some("it was interrupted");
        if let Some(cause) = header.error.as_deref().or(interruption) {
            joined.fail(&Error::unmeasured(format!("shard {index}/{}: {cause}", shards.len())));
        }
    }
    joined
}
