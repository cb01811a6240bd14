//! `skilljig audit`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;

use super::console::Console;
use crate::audit::{Request, audit};
use crate::error::{Error, Result};
use crate::project::{Mode, Options, Project};
use crate::report::terminal::TextStyle;
use crate::report::{self, eval_log, html, masking};
use crate::run::price::Dollars;
use crate::suite::{Event, Exit};
use crate::util::output::write_output;
use crate::util::stored::append;

#[derive(Args)]
pub(super) struct Audit {
    /// Saved conversations, ATIF files or runs [default: this repository's conversations]
    #[arg(value_name = "FILE or DIR")]
    places: Vec<PathBuf>,
    /// Only conversations that began on or after this date, such as 2026-03-01
    #[arg(long, value_name = "DATE", value_parser = start_of)]
    since: Option<i64>,
    /// Fail if a rule was broken
    #[arg(long)]
    strict: bool,
    /// With `live`, the judge also grades the conversations [default: offline]
    #[arg(long)]
    mode: Option<Mode>,
    /// The model that answers `judge` checks
    #[arg(long, value_name = "NAME")]
    judge_model: Option<String>,
    /// Stop calling the judge once it has cost this many US dollars
    #[arg(long, value_name = "USD")]
    max_cost: Option<Dollars>,
    /// Print the number of questions for the judge and their expected cost, and ask no model
    #[arg(long)]
    dry_run: bool,
    /// Append a table of the results to .claude/eval-results.md
    #[arg(long)]
    eval_log: bool,
    /// Why this run was made, for that log
    #[arg(long, value_name = "TEXT", requires = "eval_log")]
    eval_context: Option<String>,
    /// Write an HTML report
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

/// In milliseconds since 1970. A date counts from its midnight in UTC.
fn start_of(date: &str) -> Result<i64, &'static str> {
    let time = date.parse().or_else(|_| format!("{date}T00:00Z").parse::<jiff::Timestamp>());
    time.map(jiff::Timestamp::as_millisecond).or(Err("write it as YYYY-MM-DD"))
}

pub(super) async fn run(project: &Project, args: Audit, console: &Console) -> Result<Exit> {
    if let Some(mode @ (Mode::Script | Mode::Record)) = args.mode {
        let error =
            Error::input(format!("`audit` runs no agent, so `--mode {mode}` does not apply"));
        return Err(error.remedy("use `--mode live` to ask the judge"));
    }
    let Audit { places, since, strict, mode, judge_model, max_cost, dry_run, .. } = args;
    let flags = Options { strict, judge_model, max_cost, dry_run, ..Options::default() };
    // Only the flag lets conversations leave the machine, and not SKILLJIG_MODE.
    let options = Options { mode, dry_run, ..flags.over(Options::from_env(&project.env)?) };
    let style = TextStyle { colour: true, matrix: false };
    let listener = console.listener(style);
    let progress = Arc::new(move |line: &str| listener(Event::Progress(line)));
    let audit = audit(project, Request { places, since, options }, progress).await?;

    let secrets = project.secrets_of_env_files();
    console.say(&masking::plain(&secrets, &report::audit::render(&audit, style)));
    if let Some(path) = &args.html {
        write_output(path, masking::markup(&secrets, &html::render_audit(&audit)).as_bytes())?;
    }
    if args.eval_log && !dry_run {
        let file = project.root.join(eval_log::FILE);
        let sections = report::audit::log_sections(&audit, args.eval_context.as_deref());
        project.confine(&file)?;
        append(&file, masking::plain(&secrets, &sections).as_bytes())?;
    }
    if console.wants_document() {
        console.document(&masking::json(&secrets, serde_json::json!(audit)));
    }
    Ok(audit.exit)
}
