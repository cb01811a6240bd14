//! The other tools whose work a shell call does, such as `search` for a `grep -r`.

use indexmap::IndexSet;

use crate::advice::shell_text::possible_commands;
use crate::run::ToolCall;
use crate::util::shell::{Command, Script};

/// The names of the tools for which a command counts, with one agent.
type ToolNames = fn(&Command) -> &'static [&'static str];

/// Only text that was parsed whole makes `call` count for a tool. Any other leaves that open.
pub(super) fn note_other_work(call: &mut ToolCall, shell_text: &str, tools_of: ToolNames) {
    let script = Script::parse(shell_text);
    if script.is_whole {
        call.also = names_for(&script.commands(), tools_of);
    } else {
        call.may_also = names_for(&possible_commands(shell_text), tools_of);
    }
}

fn names_for(commands: &[Command], tools_of: ToolNames) -> Vec<String> {
    let names = IndexSet::<&str>::from_iter(commands.iter().flat_map(tools_of).copied());
    names.into_iter().map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::agent::claude::tools_of;
    use crate::check::Truth::{self, Fails, Holds, Unknown};
    use crate::run::{Record, Run};
    use crate::{Check, tool_used};

    #[rstest]
    #[case("cd src && grep -r key .", Holds)]
    #[case("cat >notes <<END\ngrep -r key .\nEND", Fails)]
    #[case("! { grep -r key .; }", Unknown)]
    #[case("! { make; }", Fails)]
    fn a_shell_call_is_a_search_only_by_a_whole_parse(#[case] text: &str, #[case] result: Truth) {
        let mut call = ToolCall::default();
        note_other_work(&mut call, text, tools_of);
        let record = Record { tools: vec![call], ..Record::default() };
        let run = Run::new(record, Default::default(), "run".into());
        assert_eq!(Check::from(tool_used("search")).evaluate(&run).result, result);
    }
}
