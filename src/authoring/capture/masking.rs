//! Masking the secrets in a captured case, since a case is committed.

use serde_json::Value;

use super::conversation::Conversation;
use crate::project::Project;
use crate::util::text::strings_in;

/// Gives a line on each secret that it masked.
pub(super) fn mask(
    project: &Project,
    conversation: &Conversation,
    case: &mut Value,
) -> Vec<String> {
    // A variable may well hold the commit's id.
    let revision = case["revision"].take();
    let mut secrets = project.secrets_of_env_files();
    secrets.search_env_file(&conversation.variables);
    secrets.search_json(case);
    let text = strings_in(case).join("\n");
    secrets.retain(|secret| text.contains(secret));
    secrets.masker().mask_json(case);
    case["revision"] = revision;
    secrets.notes()
}
