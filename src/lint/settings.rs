//! Settings, hooks files, MCP configuration and plugin manifests that an agent would ignore.

use serde_json::Value;

use super::finding::LintFinding;
use super::frontmatter::line_of_key;
use super::hooks;
use super::scope::Scope;
use crate::input::source::Source;
use crate::inventory::{Item, ItemKind};

const PATH_KEYS: [&str; 7] =
    ["skills", "commands", "agents", "outputStyles", "hooks", "mcpServers", "lspServers"];

pub(super) fn of_file(scope: &Scope, item: &Item, source: &Source) -> Vec<LintFinding> {
    if item.path.ends_with(".toml") {
        let error = source.toml::<toml::Table>().err();
        return Vec::from_iter(error.map(|it| LintFinding::of_error(&item.path, "syntax", &it)));
    }
    // Those two accept comments in JSON.
    if !item.path.ends_with(".json") || matches!(item.agent, Some("gemini" | "opencode")) {
        return Vec::new();
    }
    let settings = match json_in(source) {
        Ok(settings) => settings,
        Err(finding) => return vec![finding],
    };
    if item.agent != Some("claude") {
        return Vec::new();
    }
    let mut findings = Vec::from_iter(malformed_permissions(source, &settings));
    if let Some(hooks) = settings.get("hooks") {
        findings.extend(hooks::findings(scope, item, source, hooks));
    } else if item.kind == ItemKind::Hooks && hooks::has_events(&settings) {
        let message = "the events are not inside `hooks`, so Claude Code runs none of them";
        let fix = r#"write {"hooks": {"EVENT": […]}}"#;
        findings.push(LintFinding::warning(&item.path, 1, "hook-form", message, fix).into_error());
    }
    findings
}

pub(super) fn of_plugin(scope: &Scope, item: &Item) -> Vec<LintFinding> {
    let plugin = scope.inventory.plugins.iter().find(|plugin| plugin.path == item.path);
    let Some((plugin, path)) = plugin.and_then(|it| Some((it, it.manifest_path.as_ref()?))) else {
        return Vec::new();
    };
    let source = match scope.read(path) {
        Ok(source) => source,
        Err(error) => return vec![LintFinding::of_error(path, "unreadable", &error)],
    };
    let mut findings = Vec::from_iter(json_in(&source).err());
    for key in PATH_KEYS {
        for missing in plugin.declared(key).iter().filter(|path| scope.is_missing(path)) {
            let message = format!("`{key}` refers to {missing}, which does not exist");
            let fix = "give its path from the plugin's folder, starting with `./`";
            let line = line_of_key(&source, key);
            findings
                .push(LintFinding::warning(path, line, "plugin-path", message, fix).into_error());
        }
    }
    let hooks = &plugin.manifest["hooks"];
    if hooks.is_object() {
        let item = Item { plugin: Some(plugin.path.clone()), ..item.clone() };
        findings.extend(hooks::findings(
            scope,
            &item,
            &source,
            hooks.get("hooks").unwrap_or(hooks),
        ));
    }
    findings
}

fn json_in(source: &Source) -> Result<Value, LintFinding> {
    // An empty file is the same as none.
    if source.text.trim().is_empty() {
        return Ok(Value::Null);
    }
    serde_json::from_str(&source.text).map_err(|cause| {
        let message =
            format!("this file is not valid JSON ({cause}), so the agent ignores all of it");
        let fix = "correct the syntax; JSON does not allow comments or trailing commas";
        LintFinding::warning(&source.name, cause.line().max(1), "syntax", message, fix).into_error()
    })
}

fn malformed_permissions(source: &Source, settings: &Value) -> Option<LintFinding> {
    let is_malformed =
        |list: &&str| settings["permissions"].get(list).is_some_and(|it| !it.is_array());
    let list = ["allow", "deny", "ask"].into_iter().find(is_malformed)?;
    let message = format!("`{list}` is not a list of rules, so Claude Code ignores it");
    let line = line_of_key(source, list);
    let fix = r#"write ["Bash(rm *)"]"#;
    Some(LintFinding::warning(&source.name, line, "permissions", message, fix).into_error())
}
