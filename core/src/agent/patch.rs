//! OpenAI's format for patches, in which some agents write and edit files.

use super::ScriptContext;
use crate::input::script::{Action, Edit};

/// `None` for an action that changes no file. `unwrap` gives a file's text from the result of reading it.
pub(super) fn for_action(
    action: &Action,
    context: &ScriptContext,
    unwrap: impl Fn(&str) -> String,
) -> Option<String> {
    let body = match action {
        Action::Write(write) => {
            format!("*** Add File: {}\n{}", write.path, marked('+', &write.content))
        }
        Action::Edit(edit) => {
            let mut results = context.request.results.iter().rev().map(|it| unwrap(&it.text));
            let seen = results.find(|text| text.contains(&edit.old)).unwrap_or_default();
            format!("*** Update File: {}\n@@\n{}", edit.path, hunk(edit, &seen))
        }
        _ => return None,
    };
    Some(format!("*** Begin Patch\n{body}*** End Patch"))
}

pub(super) fn only_adds(patch: &str) -> bool {
    patch.contains("*** Add File:") && !patch.contains("*** Update File:")
}

fn marked(mark: char, text: &str) -> String {
    text.lines().map(|line| format!("{mark}{line}\n")).collect()
}

/// A patch takes whole lines. Like a model, the script knows them from having `seen` the file.
fn hunk(Edit { old, new, .. }: &Edit, seen: &str) -> String {
    let (before, after) = seen.split_once(old).unwrap_or_default();
    let start = before.rsplit('\n').next().unwrap_or_default();
    let end = if old.ends_with('\n') { "" } else { after.split('\n').next().unwrap_or_default() };
    marked('-', &format!("{start}{old}{end}")) + &marked('+', &format!("{start}{new}{end}"))
}
