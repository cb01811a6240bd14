//! A task's compose file. `main` is the agent's container, and the others become services.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::eval_file::EvalFile;
use super::keys::{
    Fields, fields, skip, take, take_fields, take_if, take_list, take_text, take_texts,
    take_variables, text,
};
use crate::case::{Case, Task, Variables};
use crate::error::{Error, Result};
use crate::input::dockerfile::Container;
use crate::input::service::{Ready, Service};
use crate::input::source::Source;
use crate::input::syntax::WordOr;
use crate::util::text::{pattern, shell_quote};

/// How Docker runs a service, which makes no difference to what the agent gets from it.
const OF_THE_ENGINE: [&str; 9] = [
    "container_name",
    "restart",
    "networks",
    "deploy",
    "init",
    "stdin_open",
    "tty",
    "pull_policy",
    "shm_size",
];

pub(super) fn file_in(folder: &Path) -> Option<PathBuf> {
    ["docker-compose.yaml", "docker-compose.yml"]
        .map(|name| folder.join(name))
        .into_iter()
        .find(|it| it.exists())
}

pub(super) fn add_services(import: &EvalFile, case: &mut Case, task: &mut Task) -> Result<()> {
    let Some(file) = file_in(&task.image.folder) else { return Ok(()) };
    let document: Value = Source::read(&file, import.project.shown(&file))?.yaml()?;
    for (name, keys) in document["services"].as_object().into_iter().flatten() {
        let mut keys = fields(keys);
        skip(&mut keys, &OF_THE_ENGINE);
        // Harbor's own template mounts its folders of logs.
        let mut volumes = take_list(&mut keys, "volumes");
        volumes.retain(|volume| !volume.to_string().contains("_LOGS_PATH"));
        if !volumes.is_empty()
            || ["privileged", "cap_add", "devices"].iter().any(|key| keys.contains_key(*key))
        {
            case.cannot_honour(format!(
                "the service {name} needs volumes or privileges, which skilljig does not support"
            ));
        }
        if name == "main" {
            task.env.extend(variables(&mut keys));
            // Harbor's own settings for the agent's container, and ours, take the place of these.
            skip(&mut keys, &["build", "image", "command", "depends_on", "expose", "ports"]);
            case.doubt_the_rest(&keys);
            continue;
        }
        match service(import, task, name, &mut keys) {
            Ok(service) => {
                case.doubt_the_rest(&keys);
                drop(case.sandbox.services.get_or_insert_default().insert(name.clone(), service))
            }
            Err(why) => case.cannot_honour(format!("the service {name}: {}", why.in_one_line())),
        }
        task.image.host_names.push(name.clone());
    }
    Ok(())
}

fn variables(keys: &mut Fields) -> Variables {
    if keys.get("environment").is_some_and(Value::is_object) {
        return take_variables(keys, "environment");
    }
    let entries =
        take_texts(keys, "environment").into_iter().map(|entry| match entry.split_once('=') {
            Some((name, value)) => (name.to_owned(), value.to_owned()),
            None => (entry.clone(), format!("${{{entry}}}")),
        });
    entries.collect()
}

fn service(import: &EvalFile, task: &mut Task, name: &str, keys: &mut Fields) -> Result<Service> {
    let env = variables(keys);
    if keys.contains_key("depends_on") || env.values().any(|value| value.contains("${")) {
        return Err(Error::input(
            "`depends_on` and the host's environment variables are not supported",
        ));
    }
    let mut image = take_text(keys, &["image"]);
    let ports = [take_texts(keys, "expose"), take_texts(keys, "ports")].concat();
    let mut port = ports
        .first()
        .and_then(|it| pattern!(r"(\d+)(/tcp)?$").captures(it)?[1].parse::<u16>().ok());
    if let Some(build) = take(keys, "build") {
        if fields(&build).keys().any(|key| !["context", "dockerfile"].contains(&key.as_str())) {
            return Err(Error::input(
                "only `context` and `dockerfile` are supported under `build`",
            ));
        }
        let context =
            task.image.folder.join(text(&build).or(text(&build["context"])).unwrap_or_default());
        let path = text(&build["dockerfile"]).unwrap_or("Dockerfile".to_owned());
        let file = context.join(&path);
        port = port.or(Container::of(&Source::read(&file, import.project.shown(&file))?.text).port);
        task.built_services.insert(name.to_owned(), (context, path));
        image = Some(name.to_owned());
    }
    let command = match take_if(keys, "command", |it| it.as_str().map(shlex::split)) {
        Some(words) => words.ok_or_else(|| Error::input("`command` has an unclosed quote"))?,
        None => take_texts(keys, "command"),
    };
    Ok(Service {
        image: image.ok_or_else(|| Error::input("`image` or `build` is required"))?.into(),
        port: port
            .and_then(|it| it.try_into().ok())
            .ok_or_else(|| Error::input("a port is required under `expose` or `ports`"))?,
        env: env.into_iter().map(|(name, value)| (name, value.into())).collect(),
        command: command.into_iter().map(Into::into).collect(),
        ready: health_check(keys)
            .map(|it| WordOr::Long(Ready { log: None, command: Some(it.into()) })),
        timeout: "3m".parse().ok(),
        is_cut_off: true,
        container_settings: None,
    })
}

fn health_check(keys: &mut Fields) -> Option<String> {
    match &take_texts(&mut take_fields(keys, "healthcheck"), "test")[..] {
        [kind, words @ ..] if kind == "CMD" => {
            Some(Vec::from_iter(words.iter().map(|it| shell_quote(it))).join(" "))
        }
        [.., line] if line != "NONE" => Some(line.clone()),
        _ => None,
    }
}
