//! The mocks of `claude plugin eval`: `mocks/SERVER/TOOL.md`, whose text is that tool's result.

use std::path::Path;

use serde_json::Value;

use super::eval_file::EvalFile;
use super::keys::take_text;
use super::plugin::markdown;
use crate::case::{Case, StubTool};
use crate::error::Result;
use crate::input::skill::folder_name;
use crate::input::source::Source;
use crate::project::children;

/// A later one of the `folders` wins.
pub(super) fn add(
    import: &EvalFile,
    case: &mut Case,
    plugin: &str,
    folders: [&Path; 2],
) -> Result<()> {
    for server in folders.iter().flat_map(|folder| children(&folder.join("mocks"))) {
        let list = server.join("_tools.json");
        let listed: Value = match list.exists() {
            true => Source::read(&list, import.project.shown(&list))?.yaml()?,
            false => Value::Null,
        };
        for file in
            children(&server).iter().filter(|it| it.extension().is_some_and(|it| it == "md"))
        {
            let name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            let mut mock = markdown(import, file, "body")?;
            let result = take_text(&mut mock, &["body"]).unwrap_or_default();
            let is_fixed = take_text(&mut mock, &["type"]).is_none_or(|kind| kind == "fixed");
            if !is_fixed || !mock.is_empty() || result.contains("{{") {
                let shown = import.project.shown(file);
                case.cannot_honour(format!(
                    "the mock {shown} is not a fixed text, \
                     which is the only kind that skilljig supports"
                ));
            }
            let about =
                crate::protocol::items(&listed["tools"]).iter().find(|it| it["name"] == *name);
            let tool = StubTool {
                description: about
                    .and_then(|it| it["description"].as_str())
                    .unwrap_or_default()
                    .to_owned(),
                input_schema: about.and_then(|it| it.get("inputSchema")).cloned(),
                result: result.into(),
            };
            // Under this name, its tools are called as those of the plugin's own server are.
            let server = format!("plugin_{plugin}_{}", folder_name(&server));
            case.sandbox.mcp.entry(server).or_default().tools.insert(name, tool);
            case.import.replaces_plugin_servers = true;
        }
        case.import.other_sources.push(server);
    }
    Ok(())
}
