//! Harbor's tasks, and BenchFlow's task.md, which has the same settings under other names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::compose;
use super::eval_file::EvalFile;
use super::keys::{
    Fields, fields, skip, take_bool, take_fields, take_if, take_list, take_parsed, take_text,
    take_texts, take_variables, text,
};
use crate::case::{Case, McpServer, Reach, Stage, Task, Turn};
use crate::check::{Check, Kind};
use crate::error::{Error, Result};
use crate::input::dockerfile::Container;
use crate::input::skill::{Frontmatter, SKILL_FILE, folder_name};
use crate::input::source::Source;
use crate::input::syntax::{Timeout, WordOr};
use crate::project::{AssumedSettings, ImageSource, children};
use crate::util::text::{pattern, shell_quote};

/// The file that makes `folder` a task.
pub(in crate::case) fn task_file_in(folder: &Path) -> Option<PathBuf> {
    let has = |name: &str| folder.join(name).exists();
    if has("task.md") && ["environment", "verifier", "task.toml"].into_iter().any(has) {
        return Some(folder.join("task.md"));
    }
    let has_parts =
        has("task.toml") && ["instruction.md", "steps", "environment"].into_iter().any(has);
    has_parts.then(|| folder.join("task.toml"))
}

const AGENT_TIME: Duration = Duration::from_secs(3600);
const VERIFIER_TIME: Duration = Duration::from_secs(600);
/// Resources and what to keep of a trial, and the keys that `refuse_the_rest` has looked at.
#[rustfmt::skip]
const SETTLED: [&str; 12] = [
    "cpus", "memory", "memory_mb", "storage", "storage_mb", "gpus", "gpu_types", "os", "build_timeout_sec",
    "artifacts", "environment_mode", "sandbox_mode",
];

/// The tables of a task, or of one of its steps over those.
#[derive(Clone)]
struct Settings {
    agent: Fields,
    verifier: Fields,
}

pub(super) fn read(import: &EvalFile) -> Result<Case> {
    let folder = import.folder();
    let is_markdown = import.path.ends_with("task.md");
    let (mut keys, prompt) =
        if is_markdown { markdown(import.source)? } else { (fields(&import.source.toml()?), None) };
    let mut case = Case::with_id(folder_name(folder));
    case.import.other_sources.push(folder.to_owned());
    case.about.description = take_text(&mut take_fields(&mut keys, "task"), &["description"]);
    case.about.tags = take_texts(&mut take_fields(&mut keys, "metadata"), "tags")
        .into_iter()
        .map(Into::into)
        .collect();
    case.grading.min_score = import.project.config.defaults.min_score.or(1.0.try_into().ok());
    let mut environment = take_fields(&mut keys, "environment");
    environment.extend(take_fields(&mut keys, "sandbox"));
    let mut settings = Settings {
        agent: take_fields(&mut keys, "agent"),
        verifier: take_fields(&mut keys, "verifier"),
    };
    let mut solution = take_fields(&mut keys, "solution");
    solution.extend(take_fields(&mut keys, "oracle"));

    let network = reach(&mut environment, &Reach::Open);
    let mut task = Task {
        image: image(import, &mut case, &mut environment, &mut settings)?,
        built_services: BTreeMap::new(),
        env: take_variables(&mut environment, "env"),
        network: reach(&mut settings.agent, &network),
        verifier_network: reach(&mut settings.verifier, &network),
        verifier_place: if folder.join("verifier").is_dir() { "/verifier" } else { "/tests" },
        verifier_must_succeed: is_markdown,
        solution_place: if folder.join("oracle").is_dir() { "/oracle" } else { "/solution" },
        solution_env: take_variables(&mut solution, "env"),
        stages: Vec::new(),
    };
    task.image.open_folders = vec![
        Task::REWARD_FOLDER,
        "/logs/agent",
        "/logs/artifacts",
        task.verifier_place,
        task.solution_place,
    ];
    compose::add_services(import, &mut case, &mut task)?;
    add_skills(import, &mut case);
    add_mcp_servers(&mut case, &mut environment);
    case.sandbox.setup.extend(health_check(&mut environment).map(Into::into));
    add_stages(import, &mut case, &mut task, &mut keys, &settings, prompt)?;
    refuse_the_rest(&mut case, folder, &keys, &environment, &settings);
    if case.import.unsupported.is_empty() {
        if !case.under_test.skills.is_empty() {
            skip(&mut environment, &["skills_dir"]);
        }
        // The stages have read these, unless they could not.
        take_variables(&mut settings.verifier, "env");
        seconds(&mut settings.verifier);
        seconds(&mut settings.agent);
        for mut rest in [keys, environment, solution, settings.agent, settings.verifier] {
            skip(&mut rest, &SETTLED);
            case.doubt_the_rest(&rest);
        }
    }
    if case.import.unsupported.is_empty() {
        let is_solved = task.stages.iter().all(|stage| stage.solution.is_some());
        case.grading.solution = is_solved.then(|| Task::SOLUTION_SCRIPT.into());
        case.import.task = Some(Arc::new(task));
    }
    Ok(case)
}

fn markdown(source: &Source) -> Result<(Fields, Option<String>)> {
    let Frontmatter { fields: keys, body, .. } =
        Frontmatter::parse(&Source::new(&source.name, source.text.trim_start()))?;
    let prompt = pattern!(r"(?im)^## +prompt\s*$").splitn(&body, 2).last().unwrap_or_default();
    let prompt =
        pattern!(r"(?im)^## +(role:|scene:|user-persona)").split(prompt).next().unwrap_or_default();
    Ok((fields(&keys.into()), Some(without_canary(prompt))))
}

fn without_canary(text: &str) -> String {
    pattern!(r"(?i)\A(\s*(<!--.*canary.*-->|#.*canary.*)\n)*").replace(text, "").trim().to_owned()
}

fn reach(table: &mut Fields, default: &Reach) -> Reach {
    let hosts = take_texts(table, "allowed_hosts");
    let is_known = |mode: &String| ["public", "allowlist", "no-network"].contains(&mode.as_str());
    let mode = table.get("network_mode").and_then(text);
    take_if(table, "network_mode", |_| mode.clone().filter(is_known));
    match (mode.as_deref(), take_bool(table, "allow_internet")) {
        (Some("allowlist"), _) => Reach::Hosts(hosts),
        (Some("public"), _) | (None, Some(true)) => Reach::Open,
        (Some(_), _) | (None, Some(_)) => Reach::Closed,
        (None, None) => default.clone(),
    }
}

fn image(
    import: &EvalFile,
    case: &mut Case,
    environment: &mut Fields,
    settings: &mut Settings,
) -> Result<ImageSource> {
    let folder = import.folder().join("environment");
    let dockerfile = folder.join("Dockerfile");
    // Harbor prefers the image. But that has its own copy of the skills, which no edit would reach.
    let must_build = dockerfile.exists() && folder.join("skills").is_dir();
    let prebuilt = take_text(environment, &["docker_image"]).filter(|_| !must_build);
    if prebuilt.as_ref().is_some_and(|name| !pattern!(r"^\w[\w./:@-]*$").is_match(name)) {
        case.cannot_honour("its `docker_image` is not a valid image name");
    }
    let mut container = Container::default();
    if dockerfile.exists() {
        container =
            Container::of(&Source::read(&dockerfile, import.project.shown(&dockerfile))?.text);
    } else if prebuilt.is_none() {
        case.cannot_honour("it has no environment/Dockerfile and no `docker_image`");
    } else if folder.is_dir() && compose::file_in(&folder).is_none() {
        import.attach(case, &folder, "");
    }
    if !container.entrypoint.is_empty() {
        // It starts what the task needs, and then runs its arguments.
        let words = Vec::from_iter(container.entrypoint.iter().map(|it| shell_quote(it))).join(" ");
        let start =
            format!("{words} sh -c 'touch /logs/agent/started; sleep infinity' >/dev/null 2>&1 &");
        case.sandbox.setup.push(
            format!(
                "{start} until [ -e /logs/agent/started ]; do kill -0 $! || exit; sleep 0.1; done"
            )
            .into(),
        );
    }
    let of_image = container.user.unwrap_or("root".to_owned());
    let names_its_user =
        settings.agent.contains_key("user") && settings.verifier.contains_key("user");
    let [user, verifiers] = [&mut settings.agent, &mut settings.verifier]
        .map(|table| take_text(table, &["user"]).unwrap_or(of_image.clone()))
        .map(|name| if name == "0" { "root".to_owned() } else { name });
    if user != verifiers || !pattern!(r"^[A-Za-z_][\w.-]*$").is_match(&user) {
        case.cannot_honour(format!(
            "the agent runs as the user {user} and the verifier as {verifiers}; \
             skilljig needs the same user for both, given by name"
        ));
    }
    let own_workdir = take_text(environment, &["workdir"]);
    let assumed = AssumedSettings {
        workdir: own_workdir.is_none().then(|| container.workdir.clone().unwrap_or("/".to_owned())),
        user: (!names_its_user).then_some(of_image),
    };
    let workdir = own_workdir.or(container.workdir);
    Ok(ImageSource {
        assumed,
        folder,
        prebuilt,
        user,
        workdir,
        open_folders: Vec::new(),
        host_names: Vec::new(),
    })
}

/// They are injected too, since a Dockerfile may not copy them to where this agent looks.
fn add_skills(import: &EvalFile, case: &mut Case) {
    for skill in children(&import.folder().join("environment/skills")) {
        let reference = import.reference(&skill);
        match skill.join(SKILL_FILE).exists().then(|| import.project.skill(&reference)) {
            Some(Ok(_)) => case.under_test.skills.push(reference),
            Some(Err(error)) => case.import.notes.push(format!(
                "a skill is only in the image, and not under test: {}",
                error.in_one_line()
            )),
            None => {}
        }
    }
}

fn add_mcp_servers(case: &mut Case, environment: &mut Fields) {
    for mut server in take_list(environment, "mcp_servers").iter().map(fields) {
        let name = take_text(&mut server, &["name"]).unwrap_or_default();
        match take_text(&mut server, &["transport"]).as_deref().unwrap_or("sse") {
            "stdio" | "http" | "streamable-http" => {}
            "sse" => case.cannot_honour(format!(
                "the MCP server {name} uses SSE (Harbor's default), \
                 but skilljig supports only stdio and streamable HTTP"
            )),
            other => case.cannot_honour(format!(
                "the MCP server {name} uses the transport `{other}`, which is not supported"
            )),
        }
        let headers = take_variables(&mut server, "headers");
        if headers.values().any(|value| value.contains("${")) {
            case.cannot_honour(format!(
                "the MCP server {name} needs an environment variable of the host, \
                 which is not supported"
            ));
        }
        let settings = McpServer {
            url: take_text(&mut server, &["url"]).map(Into::into),
            command: take_text(&mut server, &["command"]),
            args: take_texts(&mut server, "args"),
            headers,
            ..McpServer::default()
        };
        case.sandbox.mcp.insert(name, settings);
        case.doubt_the_rest(&server);
    }
}

fn health_check(table: &mut Fields) -> Option<String> {
    let command = shell_quote(&take_text(&mut take_fields(table, "healthcheck"), &["command"])?);
    Some(format!("for _ in $(seq 60); do sh -c {command} && exit; sleep 1; done; exit 1"))
}

fn seconds(table: &mut Fields) -> Option<Duration> {
    let seconds = take_parsed(table, "timeout_sec").filter(|it: &f64| *it > 0.0)?;
    Some(Duration::from_secs(seconds.ceil().min(7.0 * 86_400.0) as u64))
}

fn add_stages(
    import: &EvalFile,
    case: &mut Case,
    task: &mut Task,
    keys: &mut Fields,
    shared: &Settings,
    prompt: Option<String>,
) -> Result<()> {
    let mut steps = Vec::from_iter(take_list(keys, "steps").iter().map(fields));
    let has_steps = !steps.is_empty();
    steps.resize(steps.len().max(1), Fields::new());
    let strategy = take_if(keys, "multi_step_reward_strategy", |it| {
        ["mean", "final"].into_iter().find(|known| it == known)
    });
    let counts_only_last = strategy == Some("final");
    let last = steps.len() - 1;
    for (number, mut step) in steps.into_iter().enumerate() {
        let name =
            crate::project::relative_path(&take_text(&mut step, &["name"]).unwrap_or_default())?;
        let folder = if has_steps {
            import.folder().join("steps").join(name)
        } else {
            import.folder().to_owned()
        };
        let mut verifier = take_fields(&mut step, "verifier");
        let mut stage = stage(import, task, &folder, &mut step, &mut verifier, shared);
        if stage.verifier.iter().all(|it| !it.join(Task::VERIFIER_SCRIPT).exists()) {
            case.cannot_honour(format!(
                "it has no {}/{}",
                &task.verifier_place[1..],
                Task::VERIFIER_SCRIPT
            ));
        }
        if number == 0 {
            stage.files.take().inspect(|files| import.attach(case, files, ""));
            case.sandbox.setup.extend(stage.setup.drain(..).map(Into::into));
        }
        task.stages.push(stage);
        let mut agent = take_fields(&mut step, "agent");
        let time = seconds(&mut agent).or(seconds(&mut shared.agent.clone())).unwrap_or(AGENT_TIME);
        case.dialog.timeout =
            Some(Timeout(time.max(case.dialog.timeout.map_or(Duration::ZERO, |it| it.0))));
        skip(&mut step, &["artifacts"]);
        for rest in [step, agent, verifier] {
            case.doubt_the_rest(&rest);
        }
        let text = match prompt.clone().filter(|_| !has_steps) {
            Some(text) => text,
            None => instruction(import, &folder)?,
        };
        let weight = (counts_only_last && number < last).then_some(0.0);
        let checks = vec![Check { weight, ..Kind::Verifier(number).into() }];
        if has_steps {
            case.dialog.turns.push(WordOr::Long(Turn { prompt: text.into(), checks }));
        } else {
            case.dialog.prompt = Some(text.into());
            case.grading.checks = checks;
        }
    }
    Ok(())
}

fn instruction(import: &EvalFile, folder: &Path) -> Result<String> {
    let file = folder.join("instruction.md");
    import.project.confine(&file)?;
    let source = Source::read(&file, import.project.shown(&file));
    Ok(without_canary(
        &source.map_err(|error: Error| error.remedy("add an instruction.md to the task"))?.text,
    ))
}

fn stage(
    import: &EvalFile,
    task: &Task,
    folder: &Path,
    step: &mut Fields,
    verifier: &mut Fields,
    shared: &Settings,
) -> Stage {
    let mut shared = shared.verifier.clone();
    let mut verifier_env = take_variables(&mut shared, "env");
    verifier_env.extend(take_variables(verifier, "env"));
    let mut layers =
        Vec::from([import.folder(), folder].map(|it| it.join(&task.verifier_place[1..])));
    layers.dedup();
    layers.retain(|layer| layer.is_dir());
    let script = folder.join("workdir/setup.sh").exists().then(|| "bash ./setup.sh".to_owned());
    Stage {
        files: Some(folder.join("workdir")).filter(|it| it.is_dir()),
        setup: script.into_iter().chain(health_check(step)).collect(),
        verifier: layers,
        verifier_env,
        verifier_timeout: seconds(verifier).or(seconds(&mut shared)).unwrap_or(VERIFIER_TIME),
        min_reward: take_parsed(step, "min_reward"),
        solution: Some(folder.join(&task.solution_place[1..]))
            .filter(|it| it.join(Task::SOLUTION_SCRIPT).exists()),
    }
}

/// Of the other settings, those without which the task would be another.
fn refuse_the_rest(
    case: &mut Case,
    folder: &Path,
    keys: &Fields,
    environment: &Fields,
    settings: &Settings,
) {
    let value = |table: &Fields, key: &str| table.get(key).cloned().unwrap_or_default();
    let is_separate = ["environment_mode", "sandbox_mode"]
        .iter()
        .any(|key| value(&settings.verifier, key) == "separate")
        || ["environment", "sandbox"].iter().any(|key| settings.verifier.contains_key(*key));
    let needs = [
        (
            keys.contains_key("scenes") || keys.contains_key("user"),
            "several roles or a simulated user",
        ),
        (
            value(environment, "gpus").as_u64() > Some(0) || environment.contains_key("tpu"),
            "a GPU or a TPU",
        ),
        (
            value(environment, "os").as_str().is_some_and(|os| os != "linux"),
            "an operating system other than Linux",
        ),
        (is_separate, "a separate container for the verifier"),
        (folder.join("trajectory.json").exists(), "an earlier conversation"),
    ];
    for (_, what) in needs.iter().filter(|(is_needed, _)| *is_needed) {
        case.cannot_honour(format!("it needs {what}, which skilljig does not support"));
    }
    if value(environment, "memory_mb").as_u64() > Some(4096) {
        case.import.notes.push("it asks for more memory than a sandbox's 4 GB".to_owned());
    }
}
