//! Writing a trial's [`JournalLine`]s, and telling the debug log of each tool call.

use std::path::PathBuf;

use crate::agent::traffic::Exchange;
use crate::protocol::{Block, ToolResult};
use crate::run::{JournalItem, JournalLine};
use crate::util::masker::Masker;
use crate::util::stored::{Version1, append_lines};
use crate::util::text::clip;

const LOGGED_INPUT: usize = 200;

pub(crate) struct Journal {
    /// The trial's folder.
    pub dir: PathBuf,
    pub case: String,
    pub trial: usize,
    /// For the debug log, which is not in the trial's folder.
    pub masker: Masker,
}

impl Journal {
    pub(super) fn note_request<'a>(
        &self,
        exchange: &Exchange,
        new_texts: impl Iterator<Item = &'a String>,
        new_results: impl Iterator<Item = &'a ToolResult>,
    ) {
        let results = new_results.map(|result| JournalItem::Result(result.text.clone()));
        self.add(exchange, results.chain(new_texts.cloned().map(JournalItem::Sent)));
    }

    pub(super) fn note_reply(&self, exchange: &Exchange) {
        let mut items = Vec::new();
        for block in exchange.reply().iter().flat_map(|reply| &reply.blocks) {
            items.extend(block.thinking().map(JournalItem::Thinking));
            items.extend(block.words().filter(|text| !text.is_empty()).map(JournalItem::Said));
            if let Block::Call(call) = block {
                let input = clip(&self.masker.mask(&call.input.to_string()), LOGGED_INPUT);
                tracing::debug!(
                    case = self.case,
                    trial = self.trial,
                    "tool call: {} {input}",
                    call.name
                );
                items
                    .push(JournalItem::Call { name: call.name.clone(), input: call.input.clone() });
            }
        }
        self.add(exchange, items.into_iter());
    }

    /// A trial is worth more than its journal, so a failure is ignored.
    fn add(&self, exchange: &Exchange, items: impl Iterator<Item = JournalItem>) {
        let line = |item| JournalLine {
            version: Version1,
            request: exchange.number + 1,
            lane: exchange.lane.clone(),
            item,
        };
        let _ = append_lines(&self.dir.join(JournalLine::FILE), &Vec::from_iter(items.map(line)));
    }
}
