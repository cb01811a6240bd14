//! The variables in Claude Code's settings on this machine, where a company sets up its gateway.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::error::{Error, Result};
use crate::project::{HostEnv, children};
use crate::util::stored::read_json;
use crate::util::text::pattern;

const MANAGED_FOLDER: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode"
} else if cfg!(windows) {
    r"C:\Program Files\ClaudeCode"
} else {
    "/etc/claude-code"
};

/// Where Claude Code keeps the user's settings and login.
pub(super) fn user_folder(env: &HostEnv) -> Option<PathBuf> {
    env.get("CLAUDE_CONFIG_DIR").map(PathBuf::from).or_else(|| Some(env.home()?.join(".claude")))
}

/// The files of the administrator and of the user, the strongest first.
fn own_files(env: &HostEnv) -> Vec<PathBuf> {
    let managed = Path::new(MANAGED_FOLDER);
    let mut files = children(&managed.join("managed-settings.d"));
    files.reverse();
    files.push(managed.join("managed-settings.json"));
    files.extend(user_folder(env).map(|folder| folder.join("settings.json")));
    files
}

/// The files of the project in `folder`, up to the top of its repository.
fn project_files(folder: &Path) -> Vec<PathBuf> {
    let depth = folder.ancestors().position(|above| above.join(".git").exists()).unwrap_or(0);
    let folders = folder.ancestors().take(depth + 1).map(|above| above.join(".claude"));
    folders.flat_map(|it| [it.join("settings.local.json"), it.join("settings.json")]).collect()
}

/// Claude Code also passes over a file that it cannot read.
fn variables_in(file: &Path) -> Vec<(String, String)> {
    let settings: Value = read_json(file).unwrap_or_default();
    let variables = settings["env"].as_object().into_iter().flatten();
    let texts = variables.filter_map(|(name, value)| Some((name, value.as_str()?.trim())));
    texts.filter(|(_, it)| !it.is_empty()).map(|(name, it)| (name.clone(), it.to_owned())).collect()
}

/// Those that the user's own and the managed settings set. A project cannot set them.
pub(super) fn own_variables(env: &HostEnv) -> HostEnv {
    HostEnv(own_files(env).iter().rev().flat_map(|file| variables_in(file)).collect())
}

/// A variable that is exported, or else one of `own_variables`.
pub(super) fn variable(env: &HostEnv, name: &str) -> Option<String> {
    env.get(name).map(str::to_owned).or_else(|| own_variables(env).0.remove(name))
}

/// `Err` if Claude Code, started in `folder`, would use a gateway and not the provider at `url`.
///
/// The gateway is not used in its place, since a project's file must not choose where a key goes.
pub(super) fn refuse_bypass_of_gateway(env: &HostEnv, folder: &Path, url: &str) -> Result<()> {
    let mut files = own_files(env);
    // A project's settings may only be under test, so the user can overrule them.
    if env.get("ANTHROPIC_BASE_URL").is_none() {
        files.extend(project_files(folder));
    }
    for file in files {
        for (name, value) in variables_in(&file) {
            let is_address = pattern!(r"^ANTHROPIC_(\w+_)?BASE_URL$").is_match(&name);
            if is_address && host_of(&value) != host_of(url) {
                // The address is not quoted, since it can hold a password.
                let cause = format!(
                    "{} sets a gateway in {name}, but your credentials would bypass that gateway \
                     and go to {url}",
                    file.display()
                );
                return Err(Error::unmeasured(cause).remedy(format!(
                    "export {name} with the same value, or remove it from that file if you no longer use it"
                )));
            }
        }
    }
    Ok(())
}

fn host_of(url: &str) -> Option<String> {
    url::Url::parse(url).ok()?.host_str().map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;
    use crate::util::stored::write_json;

    const PROVIDER: &str = "https://api.anthropic.com";
    const GATEWAY: &str = "https://llm.example.invalid";

    #[rstest]
    #[case::of_the_user("home/.claude/settings.json", "ANTHROPIC_BASE_URL", GATEWAY, true)]
    #[case::of_a_cloud("home/.claude/settings.json", "ANTHROPIC_BEDROCK_BASE_URL", GATEWAY, true)]
    #[case::of_the_project("app/.claude/settings.local.json", "ANTHROPIC_BASE_URL", GATEWAY, true)]
    #[case::the_provider("home/.claude/settings.json", "ANTHROPIC_BASE_URL", PROVIDER, false)]
    #[case::unset("home/.claude/settings.json", "ANTHROPIC_BASE_URL", "", false)]
    #[case::another_service("home/.claude/settings.json", "APP_BASE_URL", GATEWAY, false)]
    fn the_provider_is_refused_only_if_settings_name_a_gateway(
        #[case] file: &str,
        #[case] name: &str,
        #[case] url: &str,
        #[case] is_refused: bool,
    ) {
        let folder = tempfile::tempdir().unwrap();
        write_json(&folder.path().join(file), &json!({"env": {name: url}})).unwrap();
        let env = HostEnv([("HOME".into(), format!("{}/home", folder.path().display()))].into());
        let outcome = refuse_bypass_of_gateway(&env, &folder.path().join("app"), PROVIDER);
        assert_eq!(outcome.is_err(), is_refused);
    }
}
